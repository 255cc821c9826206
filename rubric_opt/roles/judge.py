"""The Judge: a rubric and an item in, a reason and a score out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import dspy
from pydantic import Field

from rubric_opt.core.criterion import Task
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.core.verdict import Verdict
from rubric_opt.models.request import Reply, Request
from rubric_opt.roles.adapter import Ask, DataAdapter, RoleModule, Signature, require_finished
from rubric_opt.roles.answers import UnusableReplyError

_VERDICT_TOKENS = 300
_EMBEDDED_REASON_TOKENS = 32


class JudgeItem(dspy.Signature):
    """The rubric takes the place of these instructions."""

    item: dict[str, str] = dspy.InputField()
    reason: str = dspy.OutputField(desc="one sentence on the worst defect, if any")
    score: Annotated[float, Field(ge=0, le=1, strict=True)] = dspy.OutputField()


class LabelWordAdapter(DataAdapter):
    """Asks a small embedded model, which cannot write a calibrated score, for one word."""

    def __init__(self, spec: JudgeSpec) -> None:
        super().__init__("judge", spec.endpoint, max_tokens=1)
        self.task = spec.task

    def request(self, signature: Signature, inputs: Mapping[str, Any], sample: int = 0) -> Request:
        *context, (_, judged) = sorted(inputs["item"].items(), key=lambda f: f[0] == "output")
        shown = [f'{name.capitalize()}: "{text}"' for name, text in context if text]
        # Quoted just before the label word, a text is judged far better than from the user's turn.
        start = "\n".join([*shown, f'"{judged}"'])
        if scale := self.task.scale:
            start += f" gets a grade, from {scale.low} to {scale.high}, of "
            choices = tuple(map(str, scale.grades))
        else:
            start += " is a"
            choices = tuple(f" {label}" for label in self.task.labels)
        rubric = signature.instructions
        return Request("judge", self.endpoint, "", rubric, 1, reply_start=start, choices=choices)

    def read(self, signature: Signature, reply: Reply) -> dict[str, Any]:
        require_finished(reply)
        scale = self.task.scale
        worth = map(scale.to_score, scale.grades) if scale else (1, 0)
        score = sum(p * value for p, value in zip(reply.probabilities, worth, strict=True))
        return {"reason": "", "score": round(score, 4)}


class JudgeProgram(RoleModule):
    """The judge that a spec describes. Tuning, serving and every export go through it."""

    def __init__(self, spec: JudgeSpec) -> None:
        signature = JudgeItem.with_updated_fields("score", desc=_score_meaning(spec.task))
        adapter = (
            LabelWordAdapter(spec)
            if spec.endpoint.embedded
            else DataAdapter("judge", spec.endpoint, _VERDICT_TOKENS)
        )
        super().__init__(signature.with_instructions(spec.rubric.text), adapter)
        self.spec = spec

    def request(self, fields: Mapping[str, str], sample: int = 0) -> Request:
        """The request for one item. Only the criterion's fields reach the model."""
        return self.adapter.request(self.predict.signature, {"item": self._item(fields)}, sample)

    def read(self, reply: Reply) -> Verdict:
        """The verdict in a reply. An embedded model's has no reason yet; see `reason_request`."""
        try:
            answer = self.adapter.read(self.predict.signature, reply)
        except UnusableReplyError as error:
            return Verdict(None, pass_mark=self.spec.rubric.pass_mark, error=str(error))
        return Verdict(answer["score"], answer["reason"], self.spec.rubric.pass_mark)

    def reason_request(self, fields: Mapping[str, str], verdict: Verdict) -> Request | None:
        """The request for a fail's reason, if that is still to be written."""
        if not self.spec.endpoint.embedded or verdict.passed is not False or verdict.reason:
            return None
        request, scale = self.request(fields), self.spec.task.scale
        word = round(scale.to_grade(verdict.score or 0)) if scale else f"{request.choices[1]} text"
        start = f"{request.reply_start}{word} because"
        return replace(request, reply_start=start, choices=(), max_tokens=_EMBEDDED_REASON_TOKENS)

    def with_reason(self, verdict: Verdict, reply: Reply) -> Verdict:
        """The verdict with the answer to its `reason_request`."""
        text = reply.text.strip() if reply.finish in ("stop", "length") else ""
        ending = "…" if reply.finish == "length" else ""
        return replace(verdict, reason=text[:1].upper() + text[1:] + ending)

    def forward(self, ask: Ask | None = None, **fields: Any) -> Any:
        """A prediction with `score`, `reason`, `passed` and `error`."""
        mark = self.spec.rubric.pass_mark
        try:
            answer = super().forward(ask, item=self._item(fields))
        except UnusableReplyError as error:
            return dspy.Prediction(score=None, reason="", passed=None, error=str(error))
        return dspy.Prediction(**answer, passed=Verdict(answer.score, "", mark).passed, error=None)

    def _item(self, fields: Mapping[str, str]) -> dict[str, str]:
        return {name: fields.get(name, "") for name in self.spec.task.fields}


def _score_meaning(task: Task) -> str:
    if scale := task.scale:
        steps = ", ".join(f"{grade} is {scale.to_score(grade):.2g}" for grade in scale.grades)
        return f"the grade, rescaled to 0-1 ({steps})"
    return 'probability from 0 to 1 that a person labels it "{}" rather than "{}"'.format(
        *task.labels
    )
