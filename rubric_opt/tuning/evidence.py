"""Why a rule is there: what it changed on training items when it was the only change."""

from collections.abc import Sequence

from rubric_opt.core.criterion import Task
from rubric_opt.core.rubric import Edit, Rule
from rubric_opt.core.run import RuleEvidence
from rubric_opt.core.verdict import Judged
from rubric_opt.tuning.cases import as_case, kind_of

_MOST_RATIONALES = 8


def weigh(
    edit: Edit, parent: Sequence[Judged], child: Sequence[Judged], task: Task
) -> RuleEvidence:
    """From the parent's verdicts on train, and the child's on those that it met."""
    before = {one.item.id: one for one in parent}

    def gain(after: Judged) -> int:
        was, now = (kind_of(one, task) == "correct" for one in (before[after.item.id], after))
        return now - was

    fixed = [one for one in child if gain(one) > 0]
    prompts = [before[case] for case in edit.cases] or fixed
    rationales = dict.fromkeys(text for one in prompts for text in one.item.rationales)
    return RuleEvidence(
        rule=Rule(id=edit.rule_id, text=edit.text),
        rationales=tuple(rationales)[:_MOST_RATIONALES],
        tried_on=len(child),
        fixed=tuple(as_case(one, task) for one in fixed),
        broke=tuple(as_case(one, task) for one in child if gain(one) < 0),
    )
