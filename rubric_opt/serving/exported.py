"""A judge that has left its workspace. Exports name this module, so it must keep its place."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

import dspy

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.errors import InputError
from rubric_opt.core.record import Record
from rubric_opt.core.spec import TEMPLATE_VERSION, JudgeSpec
from rubric_opt.core.verdict import Verdict
from rubric_opt.releases.stored import parse_object, validated
from rubric_opt.roles.adapter import Ask, ClientLM
from rubric_opt.roles.judge import JudgeProgram
from rubric_opt.serving.judge import Judge, judged_fields, refuse_unknown


class ExportedJudge(Record):
    """One version of a judge, whole. Later promotions and `RUBRIC_OPT_MODEL` do not reach it."""

    format: Literal[1] = 1
    spec: JudgeSpec
    version: int | None
    signed: bool
    columns: dict[str, str]
    """For each field, the team's own name for it."""
    concurrency: int | None

    @classmethod
    def parse(cls, text: str, place: object = "The exported judge") -> Self:
        """The judge in this JSON, unless this release would send it other messages."""
        exported = validated(cls, parse_object(text, place), place)
        if (template := exported.spec.template) != TEMPLATE_VERSION:
            raise InputError(
                f"{place} uses prompt template {template} and this rubric-opt sends template "
                f"{TEMPLATE_VERSION}; install the release that exported it, or export it again."
            )
        return exported

    @property
    def title(self) -> str:
        """Which judge this is, for people."""
        version = f"version {self.version}" if self.version else "draft"
        unsigned = "" if self.signed else ", unsigned"
        return f"{self.spec.criterion} {version}{unsigned} (judge {self.spec.identity})"

    @property
    def criterion(self) -> Criterion:
        """What the readers of rows need to know."""
        return Criterion(name=self.spec.criterion, columns=self.columns, **dict(self.spec.task))

    def judge(self) -> Judge:
        """The judge, ready to call."""
        return Judge(
            self.spec, version=self.version, signed=self.signed, concurrency=self.concurrency
        )


class ExportedProgram(JudgeProgram):
    """What `dspy.load` returns. It takes the judged fields, as `Judge` does."""

    def __init__(self, stored: str) -> None:
        self.exported = ExportedJudge.parse(stored)
        super().__init__(self.exported.spec)
        # Tells an optimizer of the program around it to leave the rubric alone.
        self._compiled = True

    def __reduce__(self) -> tuple[Callable[[str], Self], tuple[str]]:
        # With only JSON in it, the pickle outlives the Python and DSPy that wrote it.
        return type(self), (self.exported.model_dump_json(),)

    def forward(self, ask: Ask | None = None, **fields: Any) -> Any:
        """A prediction with `score`, `reason`, `passed` and `error`."""
        refuse_unknown(fields, self.spec.task.fields)
        item = judged_fields(fields, self.spec.task.fields)
        answer: dspy.Prediction = super().forward(ask, **item)
        verdict = Verdict(answer.score, answer.reason, self.spec.rubric.pass_mark)
        if request := self.reason_request(item, verdict):
            [reply] = ClientLM(self.spec.endpoint, ask).ask([request])
            answer.reason = self.with_reason(verdict, reply).reason
        return answer


def promptfoo_result(item: Mapping[str, str], stored: str) -> dict[str, object]:
    """The verdict as the result of a promptfoo assertion, which has no third state."""
    with ExportedJudge.parse(stored).judge() as judge:
        verdict = judge(**item)
    reason = f"No verdict: {verdict.error}." if verdict.error else verdict.reason
    return {"pass": bool(verdict), "score": verdict.score or 0, "reason": reason}
