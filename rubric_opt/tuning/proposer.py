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
    reworded: list[Edit] = field(default_factory=list)
    """Those of the edits for which the Reflector later wrote another wording."""
    too_long: bool = False
    """Whether the cases overflowed the Reflector's window."""

    @property
    def cited(self) -> set[str]:
        """The ids of the cases that some edit speaks of, blocked or not."""
        edits = [*self.edits, *(rejection.edit for rejection in self.rejections)]
        return {case for edit in edits for case in edit.cases}

    @property
    def standing(self) -> list[Edit]:
        """The edits, each in its last wording."""
        return [edit for edit in self.edits if edit not in self.reworded]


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
        """The first edits of a round."""
        reflection = Reflection(brief.cases)
        self._collect([brief], brief.rubric, reflection)
        return reflection

    def follow_up(self, brief: Brief, reflection: Reflection, left: Sequence[Case]) -> None:
        """Add to them in one wave: blocked edits reworded, and edits for the cases left."""
        again = []
        if blocked := [one for one in reflection.rejections if one.check != _UNUSABLE]:
            cited = {case for rejection in blocked for case in rejection.edit.cases}
            cases = [case for case in brief.cases if case.id in cited] or brief.cases
            again.append(replace(brief, cases=cases, blocked=blocked))
        if any(case.kind not in ("correct", "unchecked_reason") for case in left):
            drafted = self.combine(brief.rubric, reflection.edits).rubric
            again.append(replace(brief, rubric=drafted, cases=left))
        if again:
            self._collect(again, brief.rubric, reflection)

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

    def _collect(self, briefs: Sequence[Brief], parent: Rubric, reflection: Reflection) -> None:
        """Ask about all the briefs in one wave, and sort the edits into allowed and blocked."""
        requests = [
            self._reflector.requests(replace(brief, room=self._guard.room(brief.rubric)))
            for brief in briefs
        ]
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
            drafts = {edit.rule_id: edit for edit in reflection.edits if edit.text}
            for edit in edits[:MOST_EDITS]:
                if edit.rule not in drafts:
                    self._sort(edit, parent, reflection)
                elif edit.action == "replace":  # Whether a draft goes is for the race to decide.
                    self._reword(drafts[edit.rule], edit, parent, reflection)

    def _reword(self, draft: Edit, edit: Edit, parent: Rubric, reflection: Reflection) -> None:
        """A draft's new wording races against its old one."""
        rival = draft.model_copy(update={"text": edit.text, "cases": (*edit.cases, *draft.cases)})
        if rival.text != draft.text and self._sort(rival, parent, reflection, rival_of=draft):
            reflection.reworded.append(draft)

    def _sort(
        self, edit: Edit, parent: Rubric, reflection: Reflection, rival_of: Edit | None = None
    ) -> bool:
        """Whether the edit joins the race."""
        if rejection := self._guard.check(edit, parent):
            reflection.rejections.append(rejection)
            self._on_event(Event("blocked", f"{edit.text or edit.rule} ({rejection.message})"))
            return False
        others = [earlier for earlier in reflection.edits if earlier != rival_of]
        if len(reflection.edits) >= MOST_EDITS or any(_same_edit(edit, one) for one in others):
            return False
        reflection.edits.append(edit)
        return True


def _same_edit(one: Edit, other: Edit) -> bool:
    alike = one.text == other.text or same_rule(one.text, other.text)
    return alike and (one.action, one.rule) == (other.action, other.rule)
