"""Why a rule is there: what it changed on training items."""

from collections.abc import Sequence

from rubric_opt.core.rubric import Edit, Rule
from rubric_opt.core.run import RuleEvidence
from rubric_opt.core.verdict import Judged
from rubric_opt.tuning.cases import as_case
from rubric_opt.tuning.round import Round

_MOST_RATIONALES = 8


def weigh(
    edit: Edit, round_: Round, merged: Sequence[Judged], alone: Sequence[Judged]
) -> RuleEvidence:
    """From what the edit did alone, and what the merged rubric did to its other cases."""
    own = [one for one in merged if one.item.id in edit.cases and round_.change(one) > 0]
    child = {one.item.id: one for one in [*own, *alone]}.values()
    fixed = [one for one in child if round_.change(one) > 0]
    prompts = [round_.verdicts[case] for case in edit.cases] or fixed
    rationales = dict.fromkeys(text for one in prompts for text in one.item.rationales)
    return RuleEvidence(
        rule=Rule(id=edit.rule_id, text=edit.text),
        rationales=tuple(rationales)[:_MOST_RATIONALES],
        tried_on=len(merged),
        fixed=tuple(as_case(one, round_.task) for one in fixed),
        broke=tuple(as_case(one, round_.task) for one in child if round_.change(one) < 0),
    )
