"""The Meta-Judge: do two reasons name the same defect?"""

from collections.abc import Sequence
from dataclasses import dataclass

import dspy

from rubric_opt.core.endpoint import Endpoint
from rubric_opt.data.reason_pairs import ReasonPair
from rubric_opt.models.request import Reply, Request
from rubric_opt.roles.adapter import DataAdapter, RoleModule
from rubric_opt.roles.answers import UnusableReplyError

TRUSTED_ACCURACY = 0.75
_ANSWER_TOKENS = 200


class MatchReasons(dspy.Signature):
    """People and a judge both failed an output. Does the judge's reason name the same defect as
    any one of the people's reasons? Compare the defects, not the words."""

    output: str = dspy.InputField()
    human_reasons: list[str] = dspy.InputField()
    judge_reason: str = dspy.InputField()
    why: str = dspy.OutputField(desc="a few words")
    same: bool = dspy.OutputField(desc="true or false")


@dataclass(frozen=True)
class MetaCheck:
    """How a Meta-Judge did on labelled reason pairs."""

    right: int
    pairs: int

    @property
    def accuracy(self) -> float:
        """The share that it got right."""
        return self.right / self.pairs

    @property
    def trusted(self) -> bool:
        """Whether reasoning agreement may be measured with it."""
        return self.accuracy >= TRUSTED_ACCURACY


class MetaJudge(RoleModule):
    """Runs on agreed fails only."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(MatchReasons, DataAdapter("meta_judge", endpoint, _ANSWER_TOKENS))

    def request(self, output: str, human_reasons: Sequence[str], judge_reason: str) -> Request:
        """The request for one comparison."""
        reasons = {"human_reasons": list(human_reasons), "judge_reason": judge_reason}
        return self.adapter.request(self.predict.signature, {"output": output, **reasons})

    def read(self, reply: Reply) -> bool | None:
        """Whether the reasons match; None if the reply is unusable."""
        try:
            return bool(self.adapter.read(self.predict.signature, reply)["same"])
        except UnusableReplyError:
            return None

    def check_requests(self, pairs: Sequence[ReasonPair]) -> list[Request]:
        """The requests that put it to the test."""
        return [self.request(pair.output, [pair.human_reason], pair.judge_reason) for pair in pairs]

    def check(self, pairs: Sequence[ReasonPair], replies: Sequence[Reply]) -> MetaCheck:
        """Its result, from the replies to `check_requests`."""
        answers = zip(pairs, map(self.read, replies), strict=True)
        return MetaCheck(sum(pair.same == same for pair, same in answers), len(pairs))
