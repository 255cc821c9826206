"""Auditing a criterion's labels. No label is changed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rubric_opt.core.criterion import Task
from rubric_opt.core.verdict import Verdict
from rubric_opt.data.rows import Source
from rubric_opt.data.sheets import write_sheet
from rubric_opt.monitoring.label_audit import (
    RaterScore,
    Suspect,
    krippendorff_alpha,
    rater_scores,
    suspects,
)
from rubric_opt.monitoring.raters import is_tied, panel_of, rater_agreement
from rubric_opt.releases.judges import current_judge
from rubric_opt.releases.workspace import Workspace
from rubric_opt.roles.assessor import Assessor
from rubric_opt.workflows.counted_client import OnProgress, counted_client
from rubric_opt.workflows.labels import load_labels
from rubric_opt.workflows.sheet_files import audit_sheet

_GUIDANCE = (
    "These labels are disputed, the most doubtful first. Decide each by the rubric, not by the "
    "judge, and correct the wrong ones in the label file: nothing here is read back."
)


@dataclass(frozen=True)
class LabelAudit:
    """How far the raters agree, and which labels deserve a second look."""

    criterion: str
    items: int
    rated_repeatedly: int
    alpha: float | None
    """Krippendorff's; None without repeated ratings."""
    rater_agreement: float | None
    raters: list[RaterScore]
    disputed: int
    suspects: list[str]
    """The ids on the sheet, the most doubtful first."""
    sheet: Path | None
    notes: list[str]


def audit_labels(
    criterion: str,
    *,
    data: Source | None = None,
    out: str | Path | None = None,
    size: int = 50,
    use_judge: bool = True,
    workspace: str | Path = ".",
    on_progress: OnProgress | None = None,
    **models: Any,
) -> LabelAudit:
    """Measure the raters against each other, and list the `size` labels most likely wrong."""
    home = Workspace(workspace)
    current = current_judge(home, criterion, models)
    task, path = current.program.criterion, audit_sheet(home, out, f"{criterion}-labels")
    labels = load_labels(home, current.program, data, save=False)
    items = [*labels.items, *labels.ties]
    verdicts: dict[str, Verdict] = {}
    if use_judge:
        with counted_client(home, current.options, len(items), on_progress) as client:
            [judged] = Assessor(client.ask).judge([(current.spec, items)])
        verdicts = {one.item.id: one.verdict for one in judged}
    disputed = suspects(items, verdicts)
    if listed := disputed[:size]:
        write_sheet(
            path,
            (_row(suspect, task) for suspect in listed),
            choices={"second_opinion": task.label_choices},
            guidance=f"{current.program.rubric.author_text}\n\n{_GUIDANCE}",
        )

    repeated = sum(len(panel_of(item)) > 1 for item in items)
    notes = [*(current.notes if use_judge else ()), *labels.notes]
    if not repeated:
        notes.append("No item was rated twice, so agreement between raters cannot be measured.")
    if use_judge and any(suspect.item.split == "holdout" for suspect in listed):
        notes.append(
            "Some are holdout items. Correcting only the labels that the judge disputes raises "
            "its holdout figures, so recheck some that it agrees with too."
        )
    return LabelAudit(
        criterion=criterion,
        items=len(items),
        rated_repeatedly=repeated,
        alpha=krippendorff_alpha(items),
        rater_agreement=rater_agreement(items),
        raters=rater_scores(items),
        disputed=len(disputed),
        suspects=[suspect.item.id for suspect in listed],
        sheet=path if listed else None,
        notes=notes,
    )


def _row(suspect: Suspect, task: Task) -> dict[str, object]:
    item, verdict = suspect.item, suspect.verdict
    ratings = (
        " ".join(filter(None, [f"{one.rater}: {task.label_name(one.score)}.", one.rationale]))
        for one in panel_of(item)
    )
    row = {
        "id": item.id,
        **item.fields,
        "current_label": "tied"
        if is_tied(item) and not task.scale
        else task.label_name(item.target),
        "doubt": f"{suspect.doubt:.2f}",
        "ratings": "\n".join(ratings),
    }
    if verdict is not None:
        score = "" if verdict.score is None else f"{verdict.score:.2f}"
        row |= {"judge_score": score, "judge_reason": verdict.error or verdict.reason}
    return {**row, "split": item.split}
