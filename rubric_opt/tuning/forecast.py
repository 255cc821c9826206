"""The calls that a run will make, worked out before it makes any."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from rubric_opt.core.item import Item
from rubric_opt.core.rubric import Edit
from rubric_opt.core.run import Case
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.models.request import Request
from rubric_opt.roles.judge import JudgeProgram
from rubric_opt.roles.meta_judge import MetaJudge
from rubric_opt.roles.reflector import Brief
from rubric_opt.tuning.plan import FIRST_VALIDATION
from rubric_opt.tuning.problem import Problem

_TYPICAL_LEARNED_CHARACTERS = 400
_TYPICAL_REASON = "x " * 60
_CALLS_A_RETRY = 10
_TYPICAL_CASES = 30
_TYPICAL_ROUNDS = 2
_TYPICAL_TRIAL = 8


@dataclass(frozen=True)
class Forecast:
    """Stand-in requests of the right number and size, for the client to price."""

    problem: Problem
    baseline: JudgeSpec
    holdout: Sequence[Item]

    def opening(self) -> list[Request]:
        """The starting rubric on train and validation, and the Meta-Judge's check."""
        problem = self.problem
        requests = self._assessing(problem.start, [*problem.train, *self._sample])
        if problem.meta_endpoint:
            requests += MetaJudge(problem.meta_endpoint).check_requests(problem.reason_pairs)
        return requests

    def round(self, edits: int) -> list[Request]:
        """One round that races this many edits, and validates one finalist."""
        problem, plan = self.problem, self.problem.plan
        cases = [
            Case(
                id=item.id,
                kind="missed_fail",
                fields={
                    name: text[: problem.focus_tokens // 12] for name, text in item.fields.items()
                },
                label=problem.criterion.label_name(item.target),
                rationales=item.rationales,
                score=0.5,
                reason=_TYPICAL_REASON,
            )
            for item in problem.train[:_TYPICAL_CASES]
        ]
        requests = problem.reflector.requests(Brief(problem.start.rubric, cases))
        child = self._grown(_TYPICAL_LEARNED_CHARACTERS)
        if plan.merges:
            trial = problem.train[:_TYPICAL_TRIAL]
            # A set that differs from all its parts meets the rung, and may not be the finalist.
            rung = problem.train[: plan.rungs[-1] if edits > 1 else 0]
            racing = [*trial] * edits + [*rung]
            unmet = problem.train
        else:
            sizes = enumerate(pairwise([0, *plan.rungs]))
            racing = [i for n, (a, b) in sizes for i in [*problem.train[a:b]] * (edits // 2**n)]
            unmet = problem.train[plan.rungs[-1] :]
        requests += self._assessing(child, racing, meta=False)
        return requests + self._assessing(child, [*unmet, *self._sample])

    def on_holdout(self, specs: Sequence[JudgeSpec]) -> list[Request]:
        """These judges on the holdout."""
        return [request for spec in specs for request in self._assessing(spec, self.holdout)]

    def reserve(self) -> list[Request]:
        """What the search must leave: the baseline and the longest winner, and some retries."""
        longest = self._grown(self.problem.criterion.max_learned_characters)
        # As if all were fails, so that not even the budget lets a holdout label reach the search.
        blind = replace(self, holdout=[replace(item, target=0) for item in self.holdout])
        requests = blind.on_holdout([self.baseline, longest])
        return requests + requests[::_CALLS_A_RETRY]

    def least(self) -> list[Request]:
        """The smallest run that still searches."""
        return self.opening() + self.round(edits=1) + self.reserve()

    def typical(self) -> list[Request]:
        """A run of the usual length."""
        asked = self.problem.settings.rounds
        rounds = _TYPICAL_ROUNDS if asked is None else asked
        search = self.round(edits=6 if self.problem.plan.merges else 12) * rounds
        winner = self._grown(_TYPICAL_LEARNED_CHARACTERS)
        return self.opening() + search + self.on_holdout([self.baseline, winner])

    @property
    def _sample(self) -> Sequence[Item]:
        return self.problem.validation[:FIRST_VALIDATION]

    def _grown(self, characters: int) -> JudgeSpec:
        start = self.problem.start
        padding = Edit(action="add", text="word " * (characters // 5))
        return start.with_rubric(start.rubric.edited([padding]))

    def _assessing(
        self, spec: JudgeSpec, items: Sequence[Item], *, meta: bool = True
    ) -> list[Request]:
        program = JudgeProgram(spec)
        requests = [program.request(item.fields) for item in items]
        if meta and self.problem.meta_endpoint:
            meta_judge = MetaJudge(self.problem.meta_endpoint)
            fails = [item for item in items if item.rationales and not item.passed]
            outputs = [(item.fields.get("output", ""), item.rationales) for item in fails]
            requests += [meta_judge.request(*output, _TYPICAL_REASON) for output in outputs]
            if spec.endpoint.embedded:
                requests += [program.request(item.fields) for item in fails]  # Their reasons.
        return requests
