"""The guardrails of one tuning run."""

import re
from collections.abc import Iterator, Sequence

from rubric_opt.core.criterion import Task
from rubric_opt.core.item import Item
from rubric_opt.core.rubric import AUTHOR_TEXT_ID, Edit, Rubric
from rubric_opt.core.run import Rejection
from rubric_opt.tuning.guardrails.copies import find_copy
from rubric_opt.tuning.guardrails.corpus import Corpus
from rubric_opt.tuning.guardrails.duplicates import same_rule
from rubric_opt.tuning.guardrails.finding import Finding
from rubric_opt.tuning.guardrails.form import form_faults
from rubric_opt.tuning.guardrails.numbers import in_digits
from rubric_opt.tuning.guardrails.subjects import TEXT_NOUNS

MAX_RULE_CHARACTERS = 400


class Guard:
    """Blocks edits that copy from the training items, or would damage the rubric."""

    def __init__(
        self,
        items: Sequence[Item],
        task: Task,
        author_text: str,
        *,
        max_learned_characters: int,
        rewrite: bool = False,
    ) -> None:
        self._task = task
        self._author_text = author_text
        self._cap = max_learned_characters
        self._rewrite = rewrite
        self._corpus = Corpus(items)
        given = " ".join([author_text, *task.labels, *task.fields, "pass fail score", TEXT_NOUNS])
        self._allowed = {word.stem for word in self._corpus.lexicon.words(in_digits(given))}

    def check(self, edit: Edit, rubric: Rubric) -> Rejection | None:
        """Why this edit may not be made to this rubric; None if it may."""
        finding = next(self._findings(edit, rubric), None)
        return Rejection(edit=edit, **finding._asdict()) if finding else None

    def room(self, rubric: Rubric) -> int:
        """How many characters may still be added under the length cap."""
        return max(self._cap - self._learned_characters(rubric), 0)

    def _findings(self, edit: Edit, rubric: Rubric) -> Iterator[Finding]:
        """Lazy, so each check may assume that those before it found nothing."""
        yield from self._target_faults(edit, rubric)
        if edit.action == "remove":
            return
        if not any(character.isalpha() for character in edit.text):
            yield Finding("empty", "The edit has no text; write the rule as one sentence.")
        yield from self._length_faults(edit, rubric)
        yield from form_faults(edit.text, self._task, self._author_text)
        yield from self._duplicates(edit, rubric)
        yield from self._item_ids(edit.text)
        if copy := find_copy(edit.text, self._corpus, self._allowed):
            yield copy

    def _target_faults(self, edit: Edit, rubric: Rubric) -> Iterator[Finding]:
        ids = [rule.id for rule in rubric.rules]
        if edit.rule_id == AUTHOR_TEXT_ID:
            if not self._rewrite:
                yield Finding("locked", "The author's text is locked; add a rule instead.")
            if edit.action == "remove":
                yield Finding("locked", "The author's text may be reworded, but not removed.")
        elif edit.action != "add" and edit.rule_id not in ids:
            known = f"its rules are {', '.join(ids)}" if ids else "add a rule instead"
            yield Finding("unknown_rule", f"The rubric has no rule {edit.rule_id!r}; {known}.")

    def _length_faults(self, edit: Edit, rubric: Rubric) -> Iterator[Finding]:
        length = len(" ".join(edit.text.split()))
        if edit.rule_id != AUTHOR_TEXT_ID and length > MAX_RULE_CHARACTERS:
            yield Finding(
                "length",
                f"The rule has {length} characters; say one thing, in at most "
                f"{MAX_RULE_CHARACTERS}.",
            )
        learned = self._learned_characters(rubric.edited([edit]))
        # A rubric that is already over the cap must still be able to shrink.
        if learned > max(self._cap, self._learned_characters(rubric)):
            yield Finding(
                "length",
                f"The edit takes the learned text to {learned} characters, past the cap of "
                f"{self._cap}; shorten it, or replace a rule.",
            )

    def _duplicates(self, edit: Edit, rubric: Rubric) -> Iterator[Finding]:
        for rule in rubric.rules:
            replaced = edit.action == "replace" and edit.rule == rule.id
            if not replaced and same_rule(edit.text, rule.text):
                yield Finding("duplicate", f"Rule {rule.id} already says this: {rule.text}")
        if edit.rule_id != AUTHOR_TEXT_ID:
            for sentence in re.split(r"(?<=[.!?。])\s+|\n+", rubric.author_text):
                if same_rule(edit.text, sentence):
                    yield Finding("duplicate", f"The author's text already says this: {sentence}")

    def _item_ids(self, text: str) -> Iterator[Finding]:
        folded = text.casefold()
        for item in self._corpus.items:
            if item.id.casefold() not in folded or item.id in self._author_text:
                continue
            # An id such as "7" or "short" is one only where the rule calls it so.
            plain = item.id.isdecimal() or item.id.isalpha()
            lead = r"(?:\b(?:item|case|example|row|id)s? #?|#)" if plain else r"(?<!\w)"
            if re.search(rf"{lead}{re.escape(item.id)}(?!\w)", text, re.IGNORECASE):
                message = f"The rule names item {item.id}; describe the general quality instead."
                yield Finding("item_id", message, item.id, item.id)

    def _learned_characters(self, rubric: Rubric) -> int:
        growth = max(0, len(rubric.author_text) - len(self._author_text))
        return growth + sum(len(rule.text) for rule in rubric.rules)
