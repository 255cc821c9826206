"""The record of drift checks: a folder and an MLflow run for each, with a chart of the weeks."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rubric_opt.core.errors import InputError
from rubric_opt.data.files import write_atomically
from rubric_opt.monitoring.drift import DriftCheck, Reading
from rubric_opt.monitoring.raters import RATES
from rubric_opt.releases.stored import (
    keep_state_out_of_git,
    read_record,
    to_json,
)
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tracking.store import TrackingError, in_mlflow

if TYPE_CHECKING:
    from rubric_opt.tracking.worker import Store

_WEEKS_CHARTED = 26
_FIGURES = {"judge", "rater_mean", "band", "gap", "floor", "margin"}
_SECONDS_TO_UPLOAD = 30
_BLUE, _GREY, _RED = "#0072b2", "#777777", "#d55e00"


@dataclass(frozen=True)
class Logged:
    """Where a check was recorded."""

    chart: Path
    let_through: Path
    run_id: str | None
    """The MLflow run."""
    warning: str | None = None


def log_check(workspace: Workspace, check: DriftCheck) -> Logged:
    """Save the check and log it to MLflow. A failure there loses nothing."""
    home = workspace.state / "drift" / check.criterion
    folder = home / f"{check.created_at:%Y%m%d-%H%M%S-%f}"
    chart, let_through = folder / "weeks.png", folder / "let_through.txt"
    keep_state_out_of_git(workspace)
    write_atomically(folder / "check.json", to_json(check.model_dump(mode="json")))
    write_atomically(let_through, "\n".join(_let_through(check)))
    _chart(list(_recent_checks(home))).savefig(chart, dpi=110)
    try:
        return Logged(chart, let_through, in_mlflow(workspace, _log_run, check, folder))
    except TrackingError as error:
        warning = f"This check is not in MLflow: {error}. It is saved in {folder}."
        return Logged(chart, let_through, None, warning)


def _log_run(store: "Store", check: DriftCheck, folder: Path) -> str:
    from mlflow.entities import Metric, Param

    tags = {
        "criterion": check.criterion,
        "kind": "drift",
        "outcome": "drift" if check.drift else "no_drift",
        "identity": check.identity,
        "mlflow.source.name": "rubric-opt",
    }
    name = f"drift {check.created_at:%Y-%m-%d %H:%M}"
    run = store.client.create_run(store.experiment(check.criterion), tags=tags, run_name=name).info
    settings = check.model_dump(include={"source", "version", "signed", "basis", "items"})
    store.allow(_SECONDS_TO_UPLOAD)
    store.client.log_batch(
        run.run_id,
        metrics=[
            Metric(f"drift/{key}", value, run.start_time, 0) for key, value in _metrics(check)
        ],
        params=[Param(key, str(value)) for key, value in settings.items()],
        synchronous=True,
    )
    store.client.log_artifacts(run.run_id, str(folder))
    store.client.set_terminated(run.run_id)
    return str(run.run_id)


def _metrics(check: DriftCheck) -> Iterator[tuple[str, float]]:
    yield "alarm", float(check.drift)
    yield "errors", check.errors
    for one in check.readings:
        for name, value in one.model_dump(include=_FIGURES, exclude_none=True).items():
            yield f"{one.scope}/{one.rate}/{name}", value
    if check.reasoning_agreement is not None:
        yield "reasoning_agreement", check.reasoning_agreement
    if shift := check.score_shift:
        yield "score_shift", shift.now - shift.signed


def _let_through(check: DriftCheck) -> Iterator[str]:
    # Plain text, because MLflow would render Markdown, links and images included.
    yield f"Failed by the raters and passed by the judge: {len(check.let_through)}\n"
    for case in check.let_through:
        yield f"--- {case.id}"
        yield from (f"{name}: {text}" for name, text in case.fields.items() if text)
        yield from (f"rater: {reason}" for reason in case.rationales)
        yield f"judge ({case.score:.2f}): {case.reason}\n"


def _recent_checks(home: Path) -> Iterator[DriftCheck]:
    for path in sorted(home.glob("*/check.json"))[-_WEEKS_CHARTED:]:
        with suppress(InputError):  # A damaged old week must not cost this one its result.
            yield read_record(DriftCheck, path)


def _chart(checks: Sequence[DriftCheck]) -> Any:
    """For each rate: above, the judge in the paper's band; below, the test that alarms."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6.5), layout="constrained")
    figure.suptitle(f"{checks[-1].criterion}: drift checks")
    panels = figure.subplots(2, len(RATES), sharex=True, sharey="row")
    weeks = range(len(checks))
    for rate, upper, lower in zip(RATES, *panels, strict=True):
        whole, new = (_series(checks, scope, rate) for scope in ("all", "new"))
        spread = [m - b for m, b in zip(whole["rater_mean"], whole["band"], strict=True)]
        upper.bar(weeks, spread, 1, whole["band"], color="#dddddd", label="rater mean to -2 sd")
        upper.plot(weeks, whole["judge"], "o-", color=_BLUE, label="judge")
        upper.plot(weeks, new["judge"], "^:", color=_BLUE, fillstyle="none", label="on new items")
        upper.set(title=rate, ylabel="against the majority", xlim=(-0.5, len(checks) - 0.5))
        upper.use_sticky_edges = False
        lower.axhline(0, color=_GREY, linewidth=0.5)
        lower.plot(weeks, whole["margin"], "o-", color=_BLUE)
        lower.plot(weeks, new["margin"], "^:", color=_BLUE, fillstyle="none")
        for series in (whole, new):
            under = [margin if margin < 0 else math.nan for margin in series["margin"]]
            lower.plot(weeks, under, "X", color=_RED, markersize=11)
        lower.set(ylabel="room above the floor (under 0 alarms)")
        lower.set_xticks(weeks, [f"{c.created_at:%b %d}" for c in checks], rotation=90)
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _series(checks: Sequence[DriftCheck], scope: str, rate: str) -> dict[str, list[float]]:
    """Each figure by week, with NaN where there is nothing to draw."""
    readings: list[Reading | None] = [
        next((one for one in check.readings if (one.scope, one.rate) == (scope, rate)), None)
        for check in checks
    ]
    return {
        name: [math.nan if (v := getattr(one, name, None)) is None else v for one in readings]
        for name in ("judge", "rater_mean", "band", "margin")
    }
