"""A rubric is data: the author's text, learned rules and a pass mark."""

import difflib
import inspect
from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field, field_validator

from rubric_opt.core.errors import InputError
from rubric_opt.core.record import Record, digest

AUTHOR_TEXT_ID = "author"
"""The id by which an edit addresses the author's text."""


class Rule(Record):
    """One learned line. Its id survives rewording, and never reaches the judge."""

    id: str
    text: str

    @field_validator("text")
    @classmethod
    def _one_line(cls, text: str) -> str:
        return " ".join(text.split())


class Edit(Record):
    """One change to a rubric, applied by code."""

    action: Literal["add", "replace", "remove"]
    rule: str | None = None
    text: str = ""
    cases: tuple[str, ...] = ()
    """Ids of the training items that prompted it."""

    @property
    def rule_id(self) -> str:
        """The rule that it touches. A new rule is named after its text, so reruns agree."""
        return f"r{digest(self.text.split())[:5]}" if self.action == "add" else self.rule or ""


class Rubric(Record):
    """Everything that tuning may change about a judge."""

    author_text: str
    rules: tuple[Rule, ...] = ()
    pass_mark: float = Field(default=0.5, ge=0, le=1)

    @field_validator("author_text")
    @classmethod
    def _as_dspy_stores_it(cls, text: str) -> str:
        # DSPy dedents instructions. Doing so first keeps the hash true to what is sent.
        cleaned = inspect.cleandoc("\n".join(line.rstrip() for line in text.strip().splitlines()))
        if not cleaned:
            raise ValueError("the rubric is empty")
        return cleaned

    @property
    def text(self) -> str:
        """What the judge reads. The pass mark is not part of it."""
        return "\n".join([self.author_text, *(f"- {rule.text}" for rule in self.rules)])

    def edited(self, edits: Iterable[Edit]) -> Self:
        """This rubric after the edits, in order."""
        author_text = self.author_text
        rules = {rule.id: rule.text for rule in self.rules}
        for edit in edits:
            if edit.action == "replace" and edit.rule == AUTHOR_TEXT_ID:
                author_text = edit.text
            elif edit.action != "add" and edit.rule_id not in rules:
                known = ", ".join(rules) or "none"
                raise InputError(f"The rubric has no rule {edit.rule!r}; its rules are: {known}.")
            elif edit.action == "remove":
                del rules[edit.rule_id]
            else:
                rules[edit.rule_id] = edit.text
        return type(self)(
            author_text=author_text,
            rules=tuple(Rule(id=rule_id, text=text) for rule_id, text in rules.items()),
            pass_mark=self.pass_mark,
        )

    def with_mark(self, pass_mark: float) -> Self:
        """The same wording with another pass mark."""
        return self.model_copy(update={"pass_mark": pass_mark})

    def diff_from(self, before: "Rubric") -> str:
        """A unified diff of wording and pass mark; empty when nothing changed."""
        old, new = ([*r.text.splitlines(), f"(pass mark {r.pass_mark:g})"] for r in (before, self))
        return "\n".join(difflib.unified_diff(old, new, "before", "after", lineterm=""))
