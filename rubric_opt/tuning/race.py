"""Successive halving: many edits meet a few items, and only the best meet more."""

import math
from collections.abc import Callable, Sequence

from rubric_opt.core.item import Item
from rubric_opt.core.rubric import Edit, Rubric
from rubric_opt.core.verdict import Judged
from rubric_opt.tuning.merit import Merit
from rubric_opt.tuning.proposer import Proposal

Heat = Callable[[Sequence[Rubric], Sequence[Item]], list[list[Judged]]]
Combine = Callable[[Sequence[Edit]], Proposal]

_SURVIVING_SHARE = 1 / 3
_EARNS_ITS_TOKENS = 0.005


def halve(
    proposals: Sequence[Proposal], rungs: Sequence[Sequence[Item]], heat: Heat, merit: Merit
) -> list[Proposal]:
    """The proposals that reach the last rung, best first."""
    field = list(proposals)
    for number, items in enumerate(rungs):
        field = field[: math.ceil(len(field) * _SURVIVING_SHARE)] if number else field
        merits = map(merit, heat([proposal.rubric for proposal in field], items))
        ranked = sorted(zip(merits, field, strict=True), key=lambda pair: -pair[0])
        field = [proposal for _, proposal in ranked]
    return field


def merge(
    parent: Sequence[Judged],
    results: dict[Proposal, list[Judged]],
    merit: Merit,
    combine: Combine,
) -> list[Proposal]:
    """The finalists: the edits that each add something, and any rival that did better.

    Edits are added greedily, by what they would add to those already taken.
    """
    singles = {one: judged for one, judged in results.items() if len(one.edits) == 1}
    taken: list[Edit] = []
    expected = list(parent)
    left = dict(singles)
    while left:
        explained = {case for edit in taken for case in edit.cases}
        trials = {one: _overlay(parent, expected, new, explained) for one, new in left.items()}
        best = max(trials, key=lambda one: (merit(trials[one]), -len(one.rubric.text)))
        if merit(trials[best]) < merit(expected) + _EARNS_ITS_TOKENS:
            break
        taken += best.edits
        expected = trials[best]
        del left[best]
    leader = max(results, key=lambda one: merit(results[one]))
    if merit(results[leader]) >= merit(expected) + _EARNS_ITS_TOKENS:
        return [leader]  # The set does more than its parts.
    # In the order of the set, whose verdicts then serve again if nothing was dropped.
    whole = max(results, key=lambda one: len(one.edits)).edits
    taken.sort(key=lambda edit: whole.index(edit) if edit in whole else len(whole))
    finalists = [combine(taken)] if taken else []
    if len(taken) > 1 and leader in singles and len(singles) < len(results):
        finalists.append(leader)  # The set did less than one part, so the merger may too.
    return finalists


def _overlay(
    parent: Sequence[Judged],
    so_far: Sequence[Judged],
    edited: Sequence[Judged],
    explained: set[str],
) -> list[Judged]:
    """A forecast for two sets of edits together: on each item, the larger change wins.

    An explained case earns nothing more, or a rule that fits it by chance would take the credit.
    """

    def change(before: Judged, after: Judged) -> float:
        return abs(after.score - before.score) + (after.wrong_reason != before.wrong_reason) / 2

    return [
        new if base.item.id not in explained and change(base, new) > change(base, old) else old
        for base, old, new in zip(parent, so_far, edited, strict=True)
    ]
