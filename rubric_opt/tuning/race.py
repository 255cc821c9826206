"""The race among one round's proposals: many meet a few items, and only the best meet more."""

import math
from collections.abc import Sequence

from rubric_opt.core.item import Item
from rubric_opt.core.rubric import Edit, Rubric
from rubric_opt.core.verdict import Judged
from rubric_opt.roles.assessor import Assessor
from rubric_opt.tuning.effects import effect_of, merge
from rubric_opt.tuning.merit import CLEAR
from rubric_opt.tuning.problem import Problem
from rubric_opt.tuning.proposer import Proposal
from rubric_opt.tuning.round import Round

_PLAIN_GAIN = 4
"""In the units of an `Effect`: about seven items mended."""


class Race:
    """Judges a round's children on training items."""

    def __init__(self, problem: Problem, assessor: Assessor, round_: Round) -> None:
        self._problem, self._assessor, self._round = problem, assessor, round_
        self._spec = problem.start.with_rubric

    def try_together(self, drafts: Proposal) -> None:
        """Judge the round's first edits as a set, on the rung."""
        now = self._round
        now.drafts = drafts.edits
        if drafts.edits:
            # Asked this early, their reasons can be compared without a wave of their own.
            alone = [
                (self._spec(now.parent.edited([edit])), now.doubted(now.aims(edit)))
                for edit in drafts.edits
            ]
            jobs = [(self._spec(drafts.rubric), now.rungs[-1]), *alone]
            now.together = self._assessor.judge(jobs)[0]

    def heat(self, rubrics: Sequence[Rubric], rung: Sequence[Item]) -> list[list[Judged]]:
        """Verdicts on the rung. Where a lone edit is not asked, its parent's stand in."""
        now = self._round
        fresh = [one for one in rubrics if (one.text, len(rung)) not in now.raced]
        now.raced.update((one.text, len(rung)) for one in fresh)
        jobs = [(self._spec(rubric), now.trial(rubric, rung)) for rubric in fresh]
        doubted = [(spec, now.doubted(items)) for spec, items in jobs]
        self._assessor.judge(jobs, compare=doubted)
        if not self._problem.counts_waves:
            self._assessor.assess(doubted)
        known = (now.verdicts | {o.item.id: o for o in self._known(one)} for one in rubrics)
        return [[verdicts[item.id] for item in rung] for verdicts in known]

    def winners(self, proposals: Sequence[Proposal]) -> Sequence[Edit]:
        """The edits for the finalist: the best one, or where they merge, all that add something."""
        now, survivors = self._round, self._halve(proposals)
        if not survivors:
            return ()
        if not self._problem.plan.merges:
            now.close = not self._leads_clearly(survivors[0].rubric)
            return survivors[0].edits
        lone = [one for one in proposals if one.rubric.text in now.lone]
        taken = merge([effect_of(one.edits[0], now, self._known(one.rubric)) for one in lone])
        now.close = sum(taken.values()) < _PLAIN_GAIN
        if taken or len(now.drafts) < 2:
            # In the order of the drafts, whose verdicts then serve again if all are kept.
            return [edit for edit in now.reflection.edits if edit in taken]
        # The set may do what none of its parts does.
        return now.drafts if self._leads_clearly(now.parent.edited(now.drafts)) else ()

    def _leads_clearly(self, child: Rubric) -> bool:
        judged = self._known(child)
        parent = [self._round.verdicts[one.item.id] for one in judged]
        return self._problem.merit.beats(judged, parent, CLEAR)

    def _halve(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """The proposals that reach the last rung, best first."""
        field = list(proposals)
        for number, rung in enumerate(self._round.rungs):
            field = field[: math.ceil(len(field) / 2)] if number else field
            merits = map(self._problem.merit, self.heat([one.rubric for one in field], rung))
            ranked = sorted(zip(merits, field, strict=True), key=lambda pair: -pair[0])
            field = [proposal for _, proposal in ranked]
        return field

    def _known(self, rubric: Rubric) -> list[Judged]:
        return self._assessor.known(self._spec(rubric), self._problem.train)
