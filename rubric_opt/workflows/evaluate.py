"""Score the current judge against labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rubric_opt.core.errors import InputError
from rubric_opt.core.metrics import measure
from rubric_opt.core.scores import LOWER_IS_BETTER, Scores
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.core.usage import Usage
from rubric_opt.data.labels import read_labels
from rubric_opt.data.rows import Source
from rubric_opt.models.budget import Budget
from rubric_opt.releases.judges import current_judge
from rubric_opt.releases.workspace import Workspace
from rubric_opt.workflows.assessors import assessor_for
from rubric_opt.workflows.counted_client import OnProgress, counted_client
from rubric_opt.workflows.labels import load_labels


@dataclass(frozen=True)
class Evaluation:
    """How one judge did."""

    spec: JudgeSpec
    version: int | None
    signed: bool
    scores: Scores
    shortfalls: tuple[str, ...]
    """A sentence for each `fail_under` bar that was missed."""
    usage: Usage
    notes: tuple[str, ...]


def evaluate(
    criterion: str,
    *,
    workspace: str | Path = ".",
    data: Source | None = None,
    fail_under: Mapping[str, float] | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    batch_dir: str | Path | None = None,
    on_progress: OnProgress | None = None,
    **models: Any,
) -> Evaluation:
    """Score the live judge, else the author's, on all of `data` or else on the holdout.

    With `fail_under`, the model is asked afresh: a check must not pass on old answers.
    """
    bars = dict(fail_under or {})
    _check_bars(bars)
    home = Workspace(workspace)
    judge = current_judge(home, criterion, models)
    if data is None:
        labels = load_labels(home, judge.program, save=False)
        items = [item for item in labels.items if item.split == "holdout"]
    else:
        labels = read_labels(data, judge.criterion, root=home.root)
        items = labels.items
    if not items:
        raise InputError("There is no labelled item to score; give some with --data.")
    with counted_client(
        home,
        judge.options,
        len(items),
        on_progress,
        fresh=bool(bars),
        budget=Budget(max_calls, max_cost),
        batch_dir=batch_dir,
    ) as client:
        assessor, why_not = assessor_for(home, judge, client, items)
        [judged] = assessor.assess([(judge.spec, items)])
        usage = client.total_usage()
    scores = measure(judged, judge.criterion, reasons=assessor.reasons)
    first_error = next((one.verdict.error for one in judged if one.verdict.error), None)
    errors = first_error and f"Unusable replies counted as wrong (the first: {first_error})."
    notes = (*judge.notes, *labels.notes, why_not, assessor.distrust, errors)
    return Evaluation(
        spec=judge.spec,
        version=judge.number,
        signed=judge.signed,
        scores=scores,
        shortfalls=tuple(filter(None, (_shortfall(scores, *bar) for bar in bars.items()))),
        usage=usage,
        notes=tuple(filter(None, notes)),
    )


def _check_bars(bars: Mapping[str, float]) -> None:
    known = [name for name in Scores.figure_names() if name not in LOWER_IS_BETTER]
    for name, value in bars.items():
        if name not in known:
            raise InputError(f"--fail-under cannot check {name!r}; use {', '.join(known)}.")
        if not -1 <= value <= 1:
            raise InputError(f"--fail-under {name} takes a value up to 1, such as 0.9.")


def _shortfall(scores: Scores, name: str, bar: float) -> str | None:
    value = scores.figures().get(name)
    if value is None:
        return f"{name} could not be measured, so it does not reach {bar:g}."
    return f"{name} is {value:.3f}, under {bar:g}." if value < bar - 1e-9 else None
