"""Several models, or several draws of one, vote on an item."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, get_args

from more_itertools import map_reduce

from rubric_opt.core.errors import InputError
from rubric_opt.core.record import digest
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.core.verdict import Verdict
from rubric_opt.data.reason_pairs import ReasonPair
from rubric_opt.releases.judges import CurrentJudge
from rubric_opt.roles.judge import JudgeProgram
from rubric_opt.roles.meta_judge import TRUSTED_ACCURACY, MetaJudge
from rubric_opt.serving.stand_ins import stand_in
from rubric_opt.serving.steps import Steps, explaining

Rule = Literal["majority", "unanimous", "consensus"]
NO_AGREEMENT = "the panel did not agree"
_SAMPLING_TEMPERATURE = 1.0


@dataclass(frozen=True, kw_only=True)
class Panel:
    """Who votes, and how many must agree."""

    models: Sequence[str] = ()
    """Each is MODEL or MODEL@BASE_URL; with none, the judge's own model."""
    samples: int = 1
    """Votes for each model."""
    vote: Rule = "majority"

    def __post_init__(self) -> None:
        if self.vote not in get_args(Rule):
            raise InputError(f"A panel votes by {', '.join(get_args(Rule))}, not {self.vote!r}.")
        if max(1, len(self.models)) * self.samples < 2:
            raise InputError("A panel needs two votes: repeat --panel MODEL, or give --samples N.")


class Voters:
    """A panel, seated for one criterion."""

    def __init__(self, panel: Panel, judge: CurrentJudge) -> None:
        specs = _members(panel, judge)
        programs = [JudgeProgram(spec) for spec in specs]
        self.rule = panel.vote
        self.seats = [(program, sample) for program in programs for sample in range(panel.samples)]
        self.identity = digest([panel.vote, panel.samples, [spec.identity for spec in specs]])[:16]
        self._task = judge.spec.task
        options = judge.options
        meta = options.endpoint("meta_judge")
        if panel.models and not (options.meta_model or options.meta_base_url):
            meta = specs[0].endpoint
        self._meta = MetaJudge(meta)

    @property
    def waves(self) -> int:
        """The most rounds of requests that one vote takes."""
        embedded = any(program.spec.endpoint.embedded for program, _ in self.seats)
        return 1 + embedded + (self.rule == "consensus")

    def test_meta_judge(self, pairs: Sequence[ReasonPair]) -> Steps[None]:
        """Refuse a Meta-Judge whose word on reasons would mean nothing."""
        if not pairs:
            raise InputError("Consensus needs labelled reason pairs to test its Meta-Judge on.")
        check = self._meta.check(pairs, (yield self._meta.check_requests(pairs)))
        if not check.trusted:
            raise InputError(
                f"Consensus needs a Meta-Judge that gets {TRUSTED_ACCURACY:.0%} of labelled reason "
                f"pairs right, and this one got {check.right} of {check.pairs}; name a stronger "
                "one with --meta-model, or use --vote unanimous."
            )

    def vote(self, fields: Mapping[str, str]) -> Steps[tuple[Verdict, list[Verdict]]]:
        """The panel's verdict, an error if it does not agree, and each seat's own."""
        replies = yield [program.request(fields, sample) for program, sample in self.seats]
        questions = [(program, fields) for program, _ in self.seats]
        read = [seat[0].read(reply) for seat, reply in zip(self.seats, replies, strict=True)]
        votes = yield from explaining(questions, read)
        usable = (vote for vote in votes if vote.score is not None)
        camp = max(map_reduce(usable, self._label).values(), key=len, default=[])
        if not camp:
            return votes[0], votes
        if len(camp) < (len(votes) // 2 + 1 if self.rule == "majority" else len(votes)):
            problem = f"{NO_AGREEMENT}: at most {len(camp)} of {len(votes)} gave one label"
            return Verdict(None, error=problem), votes
        middle = sorted(camp, key=lambda vote: vote.score or 0)[(len(camp) - 1) // 2]
        if self.rule == "consensus" and not middle and not (yield from self._alike(fields, camp)):
            return Verdict(None, error=f"{NO_AGREEMENT} on the reason for the fail"), votes
        return middle, votes

    def _label(self, verdict: Verdict) -> int:
        scale = self._task.scale
        return round(round(scale.to_grade(verdict.score or 0), 2)) if scale else bool(verdict)

    def _alike(self, fields: Mapping[str, str], fails: Sequence[Verdict]) -> Steps[bool]:
        reasons = dict.fromkeys(vote.reason.strip() for vote in fails)
        if "" in reasons or len(reasons) == 1:
            return "" not in reasons
        output = fields.get("output", "")
        replies = yield [self._meta.request(output, [a], b) for a, b in combinations(reasons, 2)]
        return all(map(self._meta.read, replies))


def _members(panel: Panel, judge: CurrentJudge) -> list[JudgeSpec]:
    specs = []
    for number, member in enumerate(panel.models or [judge.spec.endpoint.model], 1):
        model, *url = re.split("@(?=https?://)", member, maxsplit=1)
        spec = stand_in(judge, model, url[0] if url else None, f"RUBRIC_OPT_PANEL_{number}_API_KEY")
        if panel.samples > 1 and spec.endpoint.embedded:
            raise InputError(f"{model} gives the same score at every draw; drop --samples.")
        if panel.samples > 1 and not spec.endpoint.temperature:
            warm = spec.endpoint.model_copy(update={"temperature": _SAMPLING_TEMPERATURE})
            spec = spec.model_copy(update={"endpoint": warm})
        specs.append(spec)
    if len({(spec.endpoint.model, spec.endpoint.base_url) for spec in specs}) < len(specs):
        raise InputError("A model is on the panel twice; for several draws, use --samples N.")
    return specs
