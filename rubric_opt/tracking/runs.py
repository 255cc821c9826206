"""Publishing a run: its local record, its report and its MLflow run."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from rubric_opt.core.run import RunRecord
from rubric_opt.releases.runs import run_dir, save_run
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tracking.logbook import log_run
from rubric_opt.tracking.registry import sync_registry
from rubric_opt.tracking.report import write_report
from rubric_opt.tracking.store import TrackingError, in_mlflow


@dataclass(frozen=True)
class Published:
    """A run under its final id."""

    record: RunRecord
    report: Path
    warning: str | None = None
    """What MLflow lacks, if anything."""


def publish(workspace: Workspace, record: RunRecord) -> Published:
    """Save the run and log it to MLflow, whose id it takes. A failure there loses nothing."""
    save_run(workspace, record)
    try:
        run_id = in_mlflow(workspace, log_run, record.model_copy(update={"holdout_cases": ()}))
    except TrackingError as error:
        warning = f"This run is not in MLflow: {error}. Its record and report are saved locally."
        return Published(record, write_report(workspace, record), warning)
    logged = record.model_copy(update={"run_id": run_id})
    save_run(workspace, logged)
    shutil.rmtree(run_dir(workspace, record.run_id))
    return Published(
        logged, write_report(workspace, logged), sync_registry(workspace, logged.criterion)
    )
