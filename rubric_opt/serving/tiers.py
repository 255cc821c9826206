"""Who rules on an item: checks, then the judge or a panel, then a stronger judge."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from rubric_opt.core.errors import InputError
from rubric_opt.core.verdict import Verdict
from rubric_opt.models.budget import Spend
from rubric_opt.models.prices import Prices
from rubric_opt.models.request import Request
from rubric_opt.releases.judges import CurrentJudge
from rubric_opt.roles.judge import JudgeProgram
from rubric_opt.serving.checks import Checks
from rubric_opt.serving.panel import Panel, Voters
from rubric_opt.serving.records import Origin
from rubric_opt.serving.stand_ins import origin_of, stand_in
from rubric_opt.serving.steps import Job, Steps, explaining, judging

T = TypeVar("T")
Tier = Literal["check", "screen", "judge", "strong", "panel"]


@dataclass(frozen=True, kw_only=True)
class Escalation:
    """A stronger model, and the rows that it is worth paying for."""

    model: str
    base_url: str | None = None
    borderline: float = 0.15
    """Scores this near the pass mark go to it, as do unusable replies."""
    high_risk: str | None = None
    """A yes/no column; its rows go straight to the stronger model."""

    def __post_init__(self) -> None:
        if not 0 <= self.borderline <= 1:
            raise InputError("--borderline is a distance from the pass mark, from 0 to 1.")


@dataclass(frozen=True, slots=True)
class Ruling:
    """A verdict, and where it came from."""

    verdict: Verdict
    tier: Tier
    origin: Origin
    votes: Sequence[Verdict] = ()


class Tiers:
    """One criterion's way from an item to a ruling. It keeps count of what each tier costs."""

    def __init__(
        self, judge: CurrentJudge, checks: Checks, strong: Escalation | None, panel: Panel | None
    ) -> None:
        if strong and panel:
            raise InputError("Use either a panel or --strong-model, not both.")
        checks.require_output(judge.spec.task.fields)
        self.judge = judge
        self.voters = Voters(panel, judge) if panel else None
        self.strong = None
        self.spent: dict[Tier, Spend] = defaultdict(Spend)
        """On every reply that was used, whether it was paid for now or came from the cache."""
        self._checks = checks
        self._program = JudgeProgram(judge.spec)
        self._prices = Prices(judge.options.prices, required=False)
        self._origin = origin_of(judge, self.voters.identity if self.voters else None)
        if strong:
            spec = stand_in(judge, strong.model, strong.base_url, "RUBRIC_OPT_STRONG_API_KEY")
            self.strong = JudgeProgram(spec)
            self._strong_origin = origin_of(judge, spec.identity)
            self._borderline = strong.borderline

    @property
    def waves(self) -> int:
        """The most rounds of requests that one ruling takes."""
        if self.voters:
            return self.voters.waves
        programs = [self._program, self.strong] if self.strong else [self._program]
        return len(programs) + any(program.spec.endpoint.embedded for program in programs)

    def rule(self, fields: Mapping[str, str], *, high_risk: bool = False) -> Steps[Ruling]:
        """The ruling of the first tier that can settle the item."""
        if stopped := self._checks.stop(fields):
            return Ruling(stopped[1], stopped[0], Origin())
        if self.voters:
            verdict, votes = yield from self._counted("panel", self.voters.vote(fields))
            return Ruling(verdict, "panel", self._origin, votes)
        if not (self.strong and high_risk):
            settled = yield from self._counted("judge", self._first_opinion(fields))
            if settled is not None:
                return Ruling(settled, "judge", self._origin)
        assert self.strong
        [verdict] = yield from self._counted("strong", judging([(self.strong, fields)]))
        return Ruling(verdict, "strong", self._strong_origin)

    def second_opinion(self, fields: Mapping[str, str]) -> Request | None:
        """What the stronger judge would be asked, should the item prove borderline."""
        return (
            self.strong.request(fields) if self.strong and not self._checks.stop(fields) else None
        )

    def _first_opinion(self, fields: Mapping[str, str]) -> Steps[Verdict | None]:
        [reply] = yield [self._program.request(fields)]
        verdict = self._program.read(reply)
        # Rounded, because 0.65 - 0.5 is a little over 0.15.
        if self.strong and (
            verdict.score is None
            or round(abs(verdict.score - verdict.pass_mark), 9) <= self._borderline
        ):
            return None
        return (yield from explaining([(self._program, fields)], [verdict]))[0]

    def _counted(self, tier: Tier, steps: Steps[T]) -> Steps[T]:
        job = Job(steps)
        while job.requests:
            replies = yield job.requests
            for spend in map(self._prices.of_reply, job.requests, replies):
                self.spent[tier] = self.spent[tier].plus(spend)
            job.answer(replies)
        return job.result
