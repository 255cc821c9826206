"""From a focus set to edits that have passed the guardrails."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rubric_opt.core.rubric import Edit, Rubric
from rubric_opt.core.run import Case, Rejection
from rubric_opt.roles.adapter import Ask
from rubric_opt.roles.answers import UnusableReplyError
from rubric_opt.roles.embedded_reflector import EmbeddedReflector
from rubric_opt.roles.reflector import Brief, Reflector
from rubric_opt.tuning.events import Event, OnEvent
from rubric_opt.tuning.guardrails import Guard, same_rule

MOST_EDITS = 12


@dataclass(frozen=True)
class Proposal:
    """Edits, and the rubric that they make of their parent."""

    edits: tuple[Edit, ...]
    rubric: Rubric


@dataclass
class Reflection:
    """What one round showed the Reflector, and what came of it."""

    cases: Sequence[Case] = ()
    edits: list[Edit] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    too_long: bool = False
    """Whether the cases overflowed the Reflector's window."""


class Proposer:
    """Asks the Reflector, and sends blocked edits back once. It never calls the Judge."""

    def __init__(
        self, reflector: Reflector | EmbeddedReflector, guard: Guard, ask: Ask, on_event: OnEvent
    ) -> None:
        self._reflector = reflector
        self._guard = guard
        self._ask = ask
        self._on_event = on_event

    def reflect(self, brief: Brief) -> Reflection:
        """The round's edits."""
        reflection = Reflection(brief.cases)
        if blocked := self._collect(brief, reflection):
            cited = {case for rejection in blocked for case in rejection.edit.cases}
            cases = [case for case in brief.cases if case.id in cited] or brief.cases
            self._collect(replace(brief, cases=cases, blocked=blocked), reflection)
        return reflection

    def combine(self, parent: Rubric, edits: Sequence[Edit]) -> Proposal:
        """The edits together, less any that clashes with an earlier one or passes the cap."""
        kept: list[Edit] = []
        rubric = parent
        for edit in edits:
            untouched = all(edit.rule_id != earlier.rule_id for earlier in kept)
            if untouched and self._guard.check(edit, rubric) is None:
                kept.append(edit)
                rubric = rubric.edited([edit])
        return Proposal(tuple(kept), rubric)

    def _collect(self, brief: Brief, reflection: Reflection) -> list[Rejection]:
        """Add the edits of one wave; returns those that were blocked."""
        replies = self._ask(self._reflector.requests(brief))
        try:
            edits = self._reflector.read(brief, replies)
        except UnusableReplyError as error:
            reflection.too_long = any(reply.finish == "too_long" for reply in replies)
            message = f"The Reflector's answer was discarded: {error}."
            reflection.rejections.append(
                Rejection(edit=Edit(action="add"), check="unusable", message=message)
            )
            self._on_event(Event("blocked", message))
            return []
        blocked = []
        for edit in edits[:MOST_EDITS]:
            if rejection := self._guard.check(edit, brief.rubric):
                blocked.append(rejection)
                self._on_event(Event("blocked", f"{edit.text or edit.rule} ({rejection.message})"))
            elif len(reflection.edits) < MOST_EDITS and not any(
                _same_edit(edit, earlier) for earlier in reflection.edits
            ):
                reflection.edits.append(edit)
        reflection.rejections += blocked
        return blocked


def _same_edit(one: Edit, other: Edit) -> bool:
    alike = one.text == other.text or same_rule(one.text, other.text)
    return alike and (one.action, one.rule) == (other.action, other.rule)
