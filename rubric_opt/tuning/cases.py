"""What kind of mistake a verdict is."""

from collections.abc import Sequence

from rubric_opt.core.criterion import Task
from rubric_opt.core.run import Case, CaseKind
from rubric_opt.core.verdict import Judged


def kind_of(judged: Judged, task: Task) -> CaseKind:
    """What, if anything, the judge got wrong."""
    if scale := task.scale:
        gap = scale.to_grade(judged.score) - scale.to_grade(judged.item.target)
        return "correct" if abs(gap) <= 0.5 else "too_high" if gap > 0 else "too_low"
    if not judged.correct:
        return "false_fail" if judged.item.passed else "missed_fail"
    return "wrong_reason" if judged.wrong_reason else "correct"


def is_right(judged: Judged, task: Task) -> bool:
    """Whether the label is, and the reason too as far as is known."""
    return kind_of(judged, task) == "correct"


def as_case(judged: Judged, task: Task) -> Case:
    """The form that the Reflector, the logs and the report show."""
    return Case(
        id=judged.item.id,
        kind=kind_of(judged, task),
        fields=dict(judged.item.fields),
        label=task.label_name(judged.item.target),
        rationales=judged.item.rationales,
        score=judged.verdict.score,
        reason=judged.verdict.error or judged.verdict.reason,
    )


def mistakes_in(judged: Sequence[Judged], task: Task) -> list[Judged]:
    """What an edit could mend. An unusable reply is no fault of the rubric's."""
    return [one for one in judged if not one.verdict.error and not is_right(one, task)]
