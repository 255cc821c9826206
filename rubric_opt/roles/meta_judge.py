"""The Meta-Judge: do two reasons name the same defect?"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dspy

from rubric_opt.core.criterion import Task
from rubric_opt.core.endpoint import Endpoint, ModelOptions
from rubric_opt.core.item import Item
from rubric_opt.data.reason_pairs import ReasonPair
from rubric_opt.models.request import Reply, Request
from rubric_opt.roles.adapter import DataAdapter, RoleModule, Signature, require_finished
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
    commonest: int
    """How many it would get right by always giving one answer."""

    @property
    def accuracy(self) -> float:
        """The share that it got right."""
        return self.right / self.pairs

    @property
    def trusted(self) -> bool:
        """Whether reasoning agreement may be measured with it."""
        return self.accuracy >= TRUSTED_ACCURACY and self.right > self.commonest


class YesNoAdapter(DataAdapter):
    """Asks an embedded model for one word."""

    def request(self, signature: Signature, inputs: Mapping[str, Any], sample: int = 0) -> Request:
        people = " or ".join(f'"{reason}"' for reason in inputs["human_reasons"])
        start = f'People: {people}\nJudge: "{inputs["judge_reason"]}"\nThe defect is'
        choices = " the same", " different"
        question = signature.instructions
        return Request(
            self.role, self.endpoint, "", question, 1, reply_start=start, choices=choices
        )

    def read(self, signature: Signature, reply: Reply) -> dict[str, Any]:
        require_finished(reply)
        return {"why": "", "same": reply.probabilities[0] > 0.5}


class MetaJudge(RoleModule):
    """Runs on agreed fails only."""

    def __init__(self, endpoint: Endpoint) -> None:
        kind = YesNoAdapter if endpoint.embedded else DataAdapter
        super().__init__(MatchReasons, kind("meta_judge", endpoint, _ANSWER_TOKENS))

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
        right, alike = sum(pair.same == same for pair, same in answers), sum(p.same for p in pairs)
        return MetaCheck(right, len(pairs), max(alike, len(pairs) - alike))


def meta_endpoint(
    options: ModelOptions, task: Task, items: Iterable[Item]
) -> tuple[Endpoint, None] | tuple[None, str]:
    """The Meta-Judge's model, or a sentence on why reasons cannot be compared."""
    endpoint = options.endpoint("meta_judge")
    if task.scale:
        cause = "a graded criterion has no fails to agree on"
    elif not any(item.rationales and not item.passed for item in items):
        cause = "no fail has a rationale to use"
    elif endpoint.embedded and options.meta_model is None:
        cause = "no small embedded model passes the Meta-Judge's check; name one with --meta-model"
    else:
        return endpoint, None
    return None, f"Reasoning agreement was not measured: {cause}."
