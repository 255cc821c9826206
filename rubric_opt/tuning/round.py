"""One parent's turn: its mistakes, the edits proposed for them, and where each edit is tried.

Where edits act on separate items, the first ones, the drafts, are judged together. That shows what
is left to mend and what was broken, so each alone then needs only a handful of items.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from rubric_opt.core.criterion import Task
from rubric_opt.core.item import Item
from rubric_opt.core.rubric import Edit, Rubric
from rubric_opt.core.verdict import Judged
from rubric_opt.tuning.cases import is_right
from rubric_opt.tuning.focus import FocusSet
from rubric_opt.tuning.proposer import Proposal, Reflection

# How many items a lone edit meets.
_AIMS, _MISTAKES_IF_AIMLESS, _BROKEN, _EXPOSED = 3, 16, 10, 16
_UNSEEN_SHARE = 0.05


@dataclass
class Round:
    """What is known so far about one parent's children."""

    parent: Rubric
    task: Task
    verdicts: dict[str, Judged]
    """The parent's on train, by item id."""
    focus: FocusSet
    rungs: list[list[Item]]
    first_wave: int
    reflection: Reflection = field(default_factory=Reflection)
    drafts: tuple[Edit, ...] = ()
    together: list[Judged] = field(default_factory=list)
    """The verdicts of all the drafts at once, with their reasons not yet compared."""
    reviewed: FocusSet | None = None
    """What the drafts left wrong, if the Reflector was shown that."""
    lone: dict[str, Edit] = field(default_factory=dict)
    """The edits that are tried on a handful of items, by the text of their rubric."""
    raced: set[tuple[str, int]] = field(default_factory=set)
    """Each rubric's text, with the size of a rung that it has met."""
    close: bool = True
    """Whether it may take all of validation to tell the finalist from the leader."""
    admitted: Proposal | None = None

    @cached_property
    def wrong_reasons(self) -> set[str]:
        """The ids of the items that the parent fails for the wrong reason."""
        return {id_ for id_, one in self.verdicts.items() if one.wrong_reason}

    @property
    def kept(self) -> Sequence[Edit]:
        """The edits that were admitted."""
        return self.admitted.edits if self.admitted else ()

    @property
    def gaining(self) -> bool:
        """Whether the drafts mend more than they break; if untried, whether edits name cases."""
        if self.drafts:
            return sum(map(self.change, self.together)) > 0
        return bool(self.reflection.cited)

    def change(self, child: Judged) -> int:
        """1 if the child mends the parent's verdict, -1 if it spoils it."""
        return is_right(child, self.task) - is_right(self.verdicts[child.item.id], self.task)

    def doubted(self, items: Sequence[Item]) -> list[Item]:
        """Those that the parent fails for the wrong reason."""
        return [item for item in items if item.id in self.wrong_reasons]

    def aims(self, edit: Edit) -> list[Item]:
        """A few of the mistakes that the edit was written for, or of all if it names none."""
        mistakes = {one.item.id: one.item for one in self.focus.mistakes}
        named = [mistakes[case] for case in dict.fromkeys(edit.cases) if case in mistakes]
        if not named:
            return list(mistakes.values())[:_MISTAKES_IF_AIMLESS]
        if edit not in self.drafts:
            return named[: 2 * _AIMS]  # It may be a draft's rival, and must be able to outdo it.
        # What the set did not mend, a part of it will hardly mend.
        missed = {one.item.id for one in self.together if self.change(one) <= 0}
        return sorted(named, key=lambda item: item.id in missed - self.wrong_reasons)[:_AIMS]

    def at_risk(self, edit: Edit) -> tuple[list[Item], list[Item]]:
        """The items that the edit may break: those that it is tried on, and the rest."""
        if edit in self.drafts:
            broken = [one for one in self.together if self.change(one) < 0]
            broken.sort(key=lambda one: -abs(one.score - self.verdicts[one.item.id].score))
            items = [one.item for one in broken]
            return items[:_BROKEN], items[_BROKEN:]
        # A rule written for fails endangers passes, and the other way round.
        aimed = {item.passed for item in self.aims(edit)}
        right = [one.item for one in self.verdicts.values() if is_right(one, self.task)]
        items = [item for item in right if aimed != {item.passed}] or right
        return items[:_EXPOSED], items[_EXPOSED:]

    def trial(self, rubric: Rubric, rung: Sequence[Item]) -> Sequence[Item]:
        """The items that this rubric is judged on: the rung, unless it has a lone edit."""
        edit = self.lone.get(rubric.text)
        return [*self.aims(edit), *self.at_risk(edit)[0]] if edit else rung

    def after_drafts(self) -> list[Judged]:
        """The drafts' verdicts, and the parent's on any other item that no edit speaks of."""
        cited = self.reflection.cited
        unanswered = {id_: one for id_, one in self.verdicts.items() if id_ not in cited}
        seen = {o.item.id: o for o in self.together if o.item.id not in self.wrong_reasons}
        return list((unanswered | seen).values())

    def exhausted(self, mistakes: Sequence[Judged]) -> bool:
        """Whether the Reflector has just had a second look at nearly all of these, in vain."""
        if not (self.reviewed and self.kept and set(self.kept) <= set(self.drafts)):
            return False
        seen = {one.item.id for one in self.reviewed.mistakes}
        unseen = [one for one in mistakes if one.item.id not in seen]
        return len(unseen) <= _UNSEEN_SHARE * len(self.verdicts)
