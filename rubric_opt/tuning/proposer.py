"""From a focus set to edits that have passed the guardrails."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from more_itertools import flatten, split_into

from rubric_opt.core.rubric import Edit, Rubric
from rubric_opt.core.run import Case, Rejection
from rubric_opt.roles.adapter import Ask
from rubric_opt.roles.answers import UnusableReplyError
from rubric_opt.roles.embedded_reflector import EmbeddedReflector
from rubric_opt.roles.reflector import Brief, Reflector
from rubric_opt.tuning.events import Event, OnEvent
from rubric_opt.tuning.guardrails import Guard, same_rule

MOST_EDITS = 12
_UNUSABLE = "unusable"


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
        self._follows_up = isinstance(reflector, Reflector)
        self._guard = guard
        self._ask = ask
        self._on_event = on_event

    def reflect(self, brief: Brief) -> Reflection:
        """The round's edits, in two waves. The second rewords, and reads what the first left."""
        reflection = Reflection(brief.cases)
        self._collect([brief], brief.rubric, reflection)
        blocked = [one for one in reflection.rejections if one.check != _UNUSABLE]
        again = []
        if blocked:
            cited = {case for rejection in blocked for case in rejection.edit.cases}
            cases = [case for case in brief.cases if case.id in cited] or brief.cases
            again.append(replace(brief, cases=cases, blocked=blocked))
        if self._follows_up and (rest := self._unexplained(brief, reflection)):
            again.append(rest)
        if again:
            self._collect(again, brief.rubric, reflection)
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

    def _unexplained(self, brief: Brief, reflection: Reflection) -> Brief | None:
        """The mistakes that no edit spoke of. Reading them again costs far less than a round."""
        edits = [*reflection.edits, *(rejection.edit for rejection in reflection.rejections)]
        cited = {case for edit in edits for case in edit.cases}
        cases = [case for case in brief.cases if case.id not in cited]
        if not cited or all(case.kind in ("correct", "unchecked_reason") for case in cases):
            return None
        return replace(
            brief, rubric=self.combine(brief.rubric, reflection.edits).rubric, cases=cases
        )

    def _collect(self, briefs: Sequence[Brief], parent: Rubric, reflection: Reflection) -> None:
        """Ask about all the briefs in one wave, and sort the edits into allowed and blocked."""
        requests = [self._reflector.requests(brief) for brief in briefs]
        answers = split_into(self._ask(list(flatten(requests))), map(len, requests))
        for brief, replies in zip(briefs, answers, strict=True):
            try:
                edits = self._reflector.read(brief, replies)
            except UnusableReplyError as error:
                reflection.too_long |= any(reply.finish == "too_long" for reply in replies)
                message = f"The Reflector's answer was discarded: {error}."
                reflection.rejections.append(
                    Rejection(edit=Edit(action="add"), check=_UNUSABLE, message=message)
                )
                self._on_event(Event("blocked", message))
                continue
            drafts = {rule.id for rule in brief.rubric.rules} - {rule.id for rule in parent.rules}
            for edit in edits[:MOST_EDITS]:
                if edit.rule not in drafts:  # A draft is for the race to decide on.
                    self._sort(edit, parent, reflection)

    def _sort(self, edit: Edit, parent: Rubric, reflection: Reflection) -> None:
        if rejection := self._guard.check(edit, parent):
            reflection.rejections.append(rejection)
            self._on_event(Event("blocked", f"{edit.text or edit.rule} ({rejection.message})"))
        elif len(reflection.edits) < MOST_EDITS and not any(
            _same_edit(edit, earlier) for earlier in reflection.edits
        ):
            reflection.edits.append(edit)


def _same_edit(one: Edit, other: Edit) -> bool:
    alike = one.text == other.text or same_rule(one.text, other.text)
    return alike and (one.action, one.rule) == (other.action, other.rule)
