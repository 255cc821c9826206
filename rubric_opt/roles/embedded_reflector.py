"""The Reflector for a small embedded model, which can finish a sentence but not plan edits."""

import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rubric_opt.core.criterion import Task
from rubric_opt.core.endpoint import Endpoint
from rubric_opt.core.rubric import Edit
from rubric_opt.core.run import Case, Rejection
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
        if brief.blocked:
            return [_rewording(rejection) for rejection in brief.blocked]
        scale = self.task.scale
        names = ("high-grade", "low-grade") if scale else self.task.labels
        good, bad = (f"A {name} text" for name in names)
        cases = random.Random(brief.sample).sample(brief.cases, len(brief.cases))
        passes = [case for case in cases if self._passed(case)][:_EXAMPLES]
        fails = [case for case in cases if not self._passed(case)][:_EXAMPLES]
        explained = [c for c in cases if c.rationales and not self._passed(c)][:_EXAMPLES]
        # A small judge follows a rule about what a text has far better than one on what it lacks.
        return [
            *_from_texts(passes, "Each text describes", f"{good} describes") * 5,
            *_from_texts(passes, "Each text", good),
            *_from_reasons(explained, "A good text would describe", f"{good} describes") * 2,
            *_from_reasons(explained, "A rejected text", bad) * 2,
            *_from_texts(fails, "Each text", bad) * (2 if explained else 4),
        ]

    def _passed(self, case: Case) -> bool:
        if scale := self.task.scale:
            return scale.to_score(float(case.label)) >= 0.5
        return case.label == self.task.labels[0]


def _from_texts(cases: Sequence[Case], start: str, rule_start: str) -> list[_Draft]:
    texts = _bullets(case.fields.get("output") or " ".join(case.fields.values()) for case in cases)
    question = f"{texts}\n\nWhat do all these texts have in common? Answer in a few general words."
    return [_Draft(question, start, rule_start, tuple(c.id for c in cases))] if cases else []


def _from_reasons(cases: Sequence[Case], start: str, rule_start: str) -> list[_Draft]:
    question = (
        "Reviewers rejected some texts for these reasons:\n"
        f"{_bullets(case.rationales[0] for case in cases)}\n\n"
        "Sum up the reasons in a few general words."
    )
    return [_Draft(question, start, rule_start, tuple(c.id for c in cases))] if cases else []


def _rewording(rejection: Rejection) -> _Draft:
    start = rejection.edit.text.partition(" text ")[0] + " text"
    # Shown the copied words, a small model only copies them again.
    rule = rejection.edit.text.replace(rejection.copied or "...", "...")
    question = f"{rule}\n\nSay this again in a few general words, with no names or examples."
    return _Draft(question, start, start, rejection.edit.cases)


def _bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {' '.join(text.split())[:_EXAMPLE_CHARACTERS]}" for text in texts)
