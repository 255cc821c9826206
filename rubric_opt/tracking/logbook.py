"""What one run looks like in MLflow. These functions run in the helper process."""

import json
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rubric_opt.core.record import Record
from rubric_opt.core.run import RunRecord
from rubric_opt.releases import evidence
from rubric_opt.releases.settings import as_settings
from rubric_opt.releases.stored import to_json
from rubric_opt.tracking.report import render_report

if TYPE_CHECKING:
    from rubric_opt.tracking.worker import Store

_SLOW_UPLOAD_BYTES_A_SECOND = 100_000


def log_run(store: "Store", record: RunRecord) -> str:
    """Log the run, and return the id that MLflow gave it."""
    from mlflow.entities import Dataset, DatasetInput, Metric, Param

    client, now = store.client, int(time.time() * 1000)
    run_id: str = client.create_run(
        store.experiment(record.criterion),
        start_time=now - int(record.seconds * 1000),
        tags=_tags(record),
        run_name=f"{record.optimizer} {record.created_at:%Y-%m-%d %H:%M}",
    ).info.run_id
    try:
        store.allow(0)
        client.log_batch(
            run_id,
            metrics=[Metric(name, value, now, step) for name, value, step in _metrics(record)],
            params=[Param(name, str(value)) for name, value in _parameters(record).items()],
            synchronous=True,
        )
        store.allow(0)
        source = json.dumps({"uri": record.data.source})
        labels = Dataset(record.criterion, record.data.fingerprint, "local", source)
        client.log_inputs(run_id, [DatasetInput(labels)])
        files = dict(_artifacts(record.model_copy(update={"run_id": run_id})))
        size = sum(map(len, files.values()))
        store.allow(len(files) / 10 + size / _SLOW_UPLOAD_BYTES_A_SECOND)
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                path = Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8", errors="replace")
            client.log_artifacts(run_id, folder)
    except Exception:
        with suppress(Exception):  # The first failure is the one to report.
            client.set_terminated(run_id, "FAILED")
        raise
    store.allow(0)
    client.set_terminated(run_id)
    return run_id


def _tags(record: RunRecord) -> dict[str, str]:
    outcome = evidence.OUTCOME_NAMES[record.outcome]
    return {
        "criterion": record.criterion,
        "outcome": record.outcome,
        "stop_reason": record.stop_reason,
        "identity": record.tuned.identity,
        "mlflow.source.name": "rubric-opt",
        # Shown as Markdown, so it holds none of the user's text.
        "mlflow.note.content": f"**{outcome}.** {evidence.outcome_sentence(record)}\n\n"
        f"{evidence.gain_sentence(record)} The evidence is in the artifact `report.html`.",
    }


def _parameters(record: RunRecord) -> dict[str, object]:
    parameters = {
        **record.settings,
        **as_settings(record.tuned.endpoint),
        "criterion": record.criterion,
        "optimizer": record.optimizer,
        "baseline": evidence.baseline_name(record),
        "baseline_model": record.baseline.endpoint.model,
        "pass_mark": record.tuned.rubric.pass_mark,
        "data_fingerprint": record.data.fingerprint,
        **{f"{split}_items": size for split, size in record.data.sizes.items()},
    }
    return {name: value for name, value in parameters.items() if value is not None}


def _metrics(record: RunRecord) -> Iterator[tuple[str, float, int]]:
    steps = record.iterations
    for step in steps:
        for split, scores in ("validation", step.validation), ("holdout", step.holdout):
            for name, value in scores.figures().items() if scores else ():
                yield f"{split}/{name}", value, step.step
        # The last step's totals include scoring the holdout.
        usage = record.total_usage if step is steps[-1] else step.usage
        for name in "calls", "cached_calls", "tokens", "cost":
            if (value := getattr(usage, name)) is not None:
                yield name, value, step.step
    comparison = record.comparison.model_dump(
        include={"gain", "wording_gain", "mark_gain", "reason_gain", "p_value", "attempt"},
        exclude_none=True,
    )
    totals = {
        **{f"baseline/holdout/{k}": v for k, v in record.holdout_baseline.figures().items()},
        **{f"comparison/{name}": value for name, value in comparison.items()},
        **{f"role_calls/{role}": usage.calls for role, usage in record.usage.items()},
    }
    yield from ((name, value, steps[-1].step) for name, value in totals.items())


def _artifacts(record: RunRecord) -> Iterator[tuple[str, str]]:
    # Rubrics are .txt, because MLflow would render Markdown, links and images included.
    previous = record.baseline.rubric
    yield "report.html", render_report(record)
    yield "rubric.txt", record.tuned.rubric.text
    yield "diff.txt", record.tuned.rubric.diff_from(previous) or "No change."
    yield "judge.json", to_json(record.tuned.model_dump(mode="json"))
    for iteration in record.iterations:
        folder = f"iterations/{iteration.step:02}"
        yield f"{folder}/rubric.txt", iteration.rubric.text
        yield f"{folder}/diff.txt", iteration.rubric.diff_from(previous) or "No change."
        yield f"{folder}/focus.json", _listing("focus", iteration.focus)
        yield f"{folder}/proposed.json", _listing("proposed", iteration.proposed)
        yield f"{folder}/rejections.json", _listing("rejections", iteration.rejections)
        previous = iteration.rubric


def _listing(name: str, records: Iterable[Record]) -> str:
    return to_json({"format": 1, name: [record.model_dump(mode="json") for record in records]})
