"""The Reflector: reads the judge's mistakes and proposes edits. It never grades."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import dspy
from pydantic import BaseModel

from rubric_opt.core.criterion import Task
from rubric_opt.core.endpoint import Endpoint
from rubric_opt.core.rubric import AUTHOR_TEXT_ID, Edit, Rubric
from rubric_opt.core.run import Case, CaseKind, Rejection
from rubric_opt.models.request import Reply, Request
from rubric_opt.roles.adapter import DataAdapter, RoleModule

MAX_EDITS = 8
ANSWER_TOKENS = 1500
_HEADINGS: dict[CaseKind, str] = {
    "missed_fail": "people failed, judge passed",
    "false_fail": "people passed, judge failed",
    "too_high": "judge graded too high",
    "too_low": "judge graded too low",
    "wrong_reason": "both failed, but the judge gave the wrong reason",
    "unchecked_reason": "both failed; check whether for the same reason",
    "correct": "judged correctly; keep them so",
}


class ProposedEdit(BaseModel):
    action: Literal["add", "replace", "remove"]
    rule: str | None = None
    text: str | None = None
    cases: list[str] = []


class ProposeEdits(dspy.Signature):
    """You improve the rubric of an LLM judge, so that it agrees with people, for their reasons.

    Work out what standards the people apply that the rubric lacks or gets wrong, and propose one
    edit for each. Edits are tested one by one, so each must work alone.
    - A rule is one short sentence: what to look for, and which label or grade follows.
    - Write for unseen items: no names, numbers, quotations, phrases or topics from the cases.
    - Replace or remove a rule that misleads. Repeat none, nor any that was tried without gain.
    - Do not change the scale or the reply's format, or just ask for more or less strictness.
    - People slip too: leave a case alone if no standard explains it.
    If edits are listed as blocked, reword only those, mending the stated problem."""

    rubric: dict[str, Any] = dspy.InputField()
    limits: dict[str, Any] = dspy.InputField()
    cases: dict[str, list[dict[str, Any]]] = dspy.InputField()
    tried_without_gain: list[str] = dspy.InputField()
    blocked: list[dict[str, Any]] = dspy.InputField()
    edits: list[ProposedEdit] = dspy.OutputField(
        desc='[{"action": "add", "replace" or "remove", "rule": the id to replace or remove, else '
        'null, "text": the new rule, "cases": ids of the cases that call for it}]'
    )


@dataclass(frozen=True)
class Brief:
    """All that a Reflector is told."""

    rubric: Rubric
    cases: Sequence[Case]
    room: int = 0
    """Characters that may still be added."""
    rewrite: bool = False
    tried: Sequence[str] = ()
    blocked: Sequence[Rejection] = ()
    sample: int = 0


class Reflector(RoleModule):
    """One request reads the whole focus set and answers with a list of edits."""

    def __init__(self, endpoint: Endpoint, task: Task) -> None:
        super().__init__(ProposeEdits, DataAdapter("reflector", endpoint, ANSWER_TOKENS))
        self.task = task

    def requests(self, brief: Brief) -> list[Request]:
        """The wave that asks for edits, or for blocked ones to be reworded."""
        rules = {rule.id: rule.text for rule in brief.rubric.rules}
        if brief.rewrite:
            rubric: dict[str, Any] = {"rules": {AUTHOR_TEXT_ID: brief.rubric.author_text, **rules}}
        else:
            rubric = {"locked_text": brief.rubric.author_text, "rules": rules}
        if scale := self.task.scale:
            rubric["grades"] = f"{scale.low} (worst) to {scale.high} (best)"
        else:
            rubric["labels"] = dict(zip(("pass", "fail"), self.task.labels, strict=True))
        cases: dict[str, list[dict[str, Any]]] = {}
        for case in brief.cases:
            cases.setdefault(_HEADINGS[case.kind], []).append(self._shown(case))
        inputs = {
            "rubric": rubric,
            "limits": {"edits": MAX_EDITS, "characters_in_all": brief.room},
            "cases": cases,
            "tried_without_gain": list(brief.tried),
            "blocked": [
                one.edit.model_dump(exclude={"cases"}) | {"problem": one.message}
                for one in brief.blocked
            ],
        }
        given = {name: value for name, value in inputs.items() if value}
        return [self.adapter.request(self.predict.signature, given, brief.sample)]

    def read(self, brief: Brief, replies: Sequence[Reply]) -> list[Edit]:
        """The edits in the replies to `requests`, or `UnusableReplyError`."""
        shown = {case.id for case in brief.cases}
        return [
            Edit(
                action=edit.action,
                rule=None if edit.action == "add" else edit.rule,
                text="" if edit.action == "remove" else (edit.text or "").strip(),
                cases=tuple(case for case in edit.cases if case in shown),
            )
            for edit in self.adapter.read(self.predict.signature, replies[0])["edits"]
        ]

    def _shown(self, case: Case) -> dict[str, Any]:
        shown: dict[str, Any] = {
            "id": case.id,
            "item": {name: text for name, text in case.fields.items() if text},
            "label": case.label,
            "people_said": case.rationales,
            "judge_said": case.reason if case.kind != "correct" else "",
        }
        if (scale := self.task.scale) and case.score is not None:
            gap = scale.to_grade(case.score) - float(case.label)
            shown["judge_off_by"] = f"{gap:+.1f}"
        return {name: value for name, value in shown.items() if value}
