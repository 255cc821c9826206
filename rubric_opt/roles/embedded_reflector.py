"""The Reflector for a small embedded model, which can finish a sentence but not plan edits."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rubric_opt.core.criterion import Task
from rubric_opt.core.endpoint import Endpoint
from rubric_opt.core.rubric import Edit
from rubric_opt.core.run import Case
from rubric_opt.models.request import Reply, Request
from rubric_opt.roles.reflector import Brief

_TEMPERATURE = 0.8
_CLAUSE_TOKENS = 16
_EXAMPLES = 6
_EXAMPLE_CHARACTERS = 200
_FIRST_CLAUSE = re.compile(r"\s*((?:[^\s.]+\s+){2}[^.]*?)\s*(?:[,;:(]|\s[-–—]|\.$)")


@dataclass(frozen=True)
class _Draft:
    """A question, and the start of its answer, which is also the start of a rule."""

    question: str
    start: str
    rule_start: str
    cases: tuple[str, ...]


class EmbeddedReflector:
    """Draws many short rules, each from a few cases, for the race to choose among."""

    def __init__(self, endpoint: Endpoint, task: Task) -> None:
        self.endpoint = endpoint.model_copy(update={"temperature": _TEMPERATURE})
        self.task = task

    def requests(self, brief: Brief) -> list[Request]:
        """One request for each draft."""
        return [
            Request(
                "reflector",
                self.endpoint,
                "",
                draft.question,
                _CLAUSE_TOKENS,
                sample=100 * brief.sample + number,
                reply_start=draft.start,
            )
            for number, draft in enumerate(self._drafts(brief))
        ]

    def read(self, brief: Brief, replies: Sequence[Reply]) -> list[Edit]:
        """A rule from the first whole clause of each reply; the rest tends to ramble."""
        return [
            Edit(action="add", text=f"{draft.rule_start} {clause[1]}.", cases=draft.cases)
            for draft, reply in zip(self._drafts(brief), replies, strict=True)
            if reply.finish in ("stop", "length") and (clause := _FIRST_CLAUSE.match(reply.text))
        ]

    def _drafts(self, brief: Brief) -> list[_Draft]:
        return []
