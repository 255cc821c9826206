"""What each lone edit mends and breaks, and which of them are worth having together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rubric_opt.core.rubric import Edit
from rubric_opt.core.verdict import Judged
from rubric_opt.tuning.merit import WRONG_REASON_COST
from rubric_opt.tuning.round import Round

# An edit was written to fit its cases, so its mends flatter it and its breaks do not.
_BREAK_WEIGHT = 1.5
_OWN_DOING = 0.45
"""The least break that counts, as a share of the edit's largest mend."""
_JITTER = 0.35
"""How far any new prompt may move a score that stays right, or stays wrong."""


@dataclass(frozen=True)
class Effect:
    """In units of one score that moves from one end of the scale to the other."""

    edit: Edit
    gains: dict[str, float]
    """By item id."""
    harm: float

    def worth(self, explained: set[str]) -> float:
        """An explained case earns nothing, or a rule that fits it by chance would take credit."""
        earned = sum(gain for id_, gain in self.gains.items() if id_ not in explained)
        return earned - _BREAK_WEIGHT * self.harm


def effect_of(edit: Edit, round_: Round, alone: Sequence[Judged]) -> Effect:
    """From the edit's verdicts on its trial, extended to the items that it did not meet."""
    sizes = Counter(one.item.passed for one in round_.verdicts.values())

    def gain(child: Judged) -> float:
        parent, target = round_.verdicts[child.item.id], child.item.target
        closer = abs(parent.score - target) - abs(child.score - target)
        if not round_.change(child) and abs(closer) <= _JITTER:
            return 0
        if parent.wrong_reason and child.correct:
            closer = WRONG_REASON_COST * round_.change(child)
        balance = 1 if round_.task.scale else sizes.total() / 2 / sizes[child.item.passed]
        return closer * balance

    verdicts = {one.item.id: one for one in alone}
    gains = {item.id: gain(verdicts[item.id]) for item in round_.aims(edit)}
    mends = [one for one in gains.values() if one > 0]
    # An edit that mends half of its trial gets credit for what the set did to its other cases.
    if 2 * len(mends) >= len(gains):
        gains = {o.item.id: gain(o) for o in round_.together if o.item.id in edit.cases} | gains
    tried, untried = round_.at_risk(edit)
    losses = [-gain(one) for item in tried if round_.change(one := verdicts[item.id]) < 0]
    # A slip across the mark, far smaller than what the edit does to its cases, is not its doing.
    harm = sum(loss for loss in losses if loss > max(mends, default=0) * _OWN_DOING)
    return Effect(edit, gains, harm * (1 + len(untried) / max(len(tried), 1)))


def merge(effects: Sequence[Effect]) -> dict[Edit, float]:
    """The edits that earn their tokens, and what each adds to the better ones."""
    taken: dict[Edit, float] = {}
    explained: set[str] = set()
    left = list(effects)
    while left:
        best = max(left, key=lambda one: (one.worth(explained), -len(one.edit.text)))
        if best.worth(explained) <= 0:
            break
        taken[best.edit] = best.worth(explained)
        explained.update(best.edit.cases, (id_ for id_, gain in best.gains.items() if gain > 0))
        left.remove(best)
    return taken
