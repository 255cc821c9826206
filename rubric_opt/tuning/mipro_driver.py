"""The search on DSPy's MIPROv2: Bayesian trials over guarded candidates, with no demos."""

import logging
import math
import warnings
from collections.abc import Sequence
from typing import Any

import dspy

from rubric_opt.roles.adapter import ClientLM
from rubric_opt.roles.judge import JudgeProgram
from rubric_opt.tuning.escape import escaping, recovering
from rubric_opt.tuning.proposer import Proposal
from rubric_opt.tuning.search import Search

# A repeated trial is answered from memory, so this many only make a missed candidate unlikely.
_TRIALS_A_CANDIDATE = 4
_TRIAL_ITEMS = 36


def run(search: Search) -> None:
    """Search until it says stop."""
    logging.getLogger(dspy.MIPROv2.__module__).setLevel(logging.WARNING)
    while search.goes_on():
        round_ = search.open_round(search.leader.rubric)
        proposals, edits = search.propose(), round_.reflection.standing
        # MIPRO cannot merge, so it is also offered the set, and that less each of its edits.
        for left_out in [None, *edits] if search.problem.plan.merges else ():
            rest = [edit for edit in edits if edit is not left_out]
            proposals.append(search.proposer.combine(round_.parent, rest))
        if round_.reflection.edits:
            search.admit(_Mipro(search, proposals).best().edits)


class _Mipro(dspy.MIPROv2):
    """MIPROv2 with our proposals and our scoring. Its own would bypass guardrails and budget."""

    def __init__(self, search: Search, proposals: Sequence[Proposal]) -> None:
        self._search = search
        unchanged = Proposal((), search.round.parent)
        self._proposals = {one.rubric.text: one for one in [unchanged, *proposals]}
        rung = search.round.rungs[-1]
        self._items = rung[:: math.ceil(len(rung) / _TRIAL_ITEMS)]
        unused = ClientLM(search.problem.start.endpoint, None)
        super().__init__(
            metric=None,
            prompt_model=unused,
            task_model=unused,
            auto=None,
            num_candidates=len(self._proposals),
            max_bootstrapped_demos=0,
            max_labeled_demos=0,
            seed=search.problem.settings.seed,
            track_stats=False,
        )

    def best(self) -> Proposal:
        student = JudgeProgram(self._search.problem.start.with_rubric(self._search.round.parent))
        items = self._items
        trials = _TRIALS_A_CANDIDATE * len(self._proposals)
        with recovering(), warnings.catch_warnings(action="ignore"):
            program = self.compile(
                student, trainset=items, valset=items, num_trials=trials, minibatch=False
            )
        return self._proposals[program.predict.signature.instructions]

    def _bootstrap_fewshot_examples(self, *_: Any, **__: Any) -> None:
        return None

    def _propose_instructions(self, *_: Any, **__: Any) -> dict[int, list[str]]:
        return {0: list(self._proposals)}

    def _optimize_prompt_parameters(
        self, program: Any, instructions: Any, demos: Any, _evaluate: Any, *rest: Any
    ) -> Any:
        return super()._optimize_prompt_parameters(program, instructions, demos, self._trial, *rest)

    def _trial(self, program: Any, **_: Any) -> Any:
        rubric = self._proposals[program.predict.signature.instructions].rubric
        with escaping():
            [judged] = self._search.race.heat([rubric], self._items)
        # Of two equal rubrics, the shorter wins.
        return dspy.Prediction(
            score=100 * self._search.problem.merit(judged) - len(rubric.text) / 1e6
        )
