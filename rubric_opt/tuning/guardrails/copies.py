"""Finds what a rule has taken from the training items."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from collections.abc import Set as AbstractSet

import regex
from more_itertools import split_at

from rubric_opt.tuning.guardrails.corpus import Corpus, capitalised
from rubric_opt.tuning.guardrails.finding import Finding
from rubric_opt.tuning.guardrails.numbers import in_digits
from rubric_opt.tuning.guardrails.subjects import Subject, subjects
from rubric_opt.tuning.guardrails.vocabulary import brought_by_raters, part_of_defect
from rubric_opt.tuning.guardrails.words import Word, normalize

RARE = 3.0
"""Under one use in a million words, a word is not shared with an item by chance."""
RARE_NAME = 3.5
"""The same limit, given some other sign of a name."""
UNCOMMON = 4.3
"""Above this lie the everyday words for kinds of thing, such as "plot" and "reason"."""
KEYNESS = 3
"""How many times more often than in general use the items must have a topic word."""
PHRASE_WORDS = 3
LIST_WORDS = 3
RETELLING_ODDS = 4
"""Log10 of the odds against a rule's sharing so many words with any one item."""
WINDOW = 25
"""In words: about a sentence."""

_QUOTATION = regex.compile(
    r"[\"“„«「『`]([^\"“”«»「」『』`]+)[\"“”»」』`]|(?<!\w)['‘](\w.*?)['’](?!\w)"
)
_CLAUSE_END = regex.compile(r"[,;:.!?()、。]")
_LENGTH_UNIT = regex.compile(
    r"(?:\+| or \w+)?[ -]?"
    r"(?:(?:word|character|sentence|token|paragraph|line)s?\b|단어|글자|字|文字)"
)
_GRADING = regex.compile(r"\b(?:score|grade)\w*(?: [a-z]+){0,3} $", regex.IGNORECASE)
_HEADING = regex.compile(r"^(?:\p{Lu}[\w-]* ?){1,4}:")
_CASELESS = regex.compile(r"[\p{Han}\p{Hangul}\p{Katakana}ー]{3}")


def find_copy(text: str, corpus: Corpus, allowed: AbstractSet[str]) -> Finding | None:
    """The plainest copy in the text, if any. Stems in `allowed` are never copies."""
    return next(_Comparison(text, corpus, allowed).findings(), None)


class _Comparison:
    """One rule beside the items."""

    def __init__(self, text: str, corpus: Corpus, allowed: AbstractSet[str]) -> None:
        # The capitals of a heading, as in "Bare Praise: ...", mark no name.
        self._text = _HEADING.sub(lambda match: match[0].lower(), in_digits(normalize(text)))
        self._corpus = corpus
        self._spans = list(corpus.lexicon.spans(self._text))
        self._allowed = allowed
        stems = {word.stem for _, word in self._spans if word.content} - allowed
        self._not_raters = {stem for stem in stems if not brought_by_raters(stem, corpus)}
        self._suspects = {s for s in self._not_raters if not part_of_defect(s, stems, corpus)}

    def findings(self) -> Iterator[Finding]:
        """Copies, those with the most telling message first."""
        kinds = {
            "quotation": self._quotations(),
            "name": self._names(),
            "number": self._numbers(),
            "phrase": self._phrases(),
            "keyword": self._keywords(),
        }
        for kind, runs in kinds.items():
            for run in runs:
                if (number := self._corpus.source(run)) is not None:
                    yield self._finding(kind, self._as_written(run), number)
        yield from self._retellings()

    def _finding(self, kind: str, copied: str, number: int) -> Finding:
        item_id = self._corpus.items[number].id
        message = (
            f'The rule copies the {kind} "{copied}" from item {item_id}; '
            "describe the general quality instead."
        )
        return Finding(kind, message, copied, item_id)

    def _as_written(self, run: Sequence[Word]) -> str:
        found = regex.search(r"\W*".join(regex.escape(word.text) for word in run), self._text)
        return str(found[0]) if found else " ".join(word.text for word in run)

    def _suspect(self, word: Word) -> bool:
        return word.content and word.stem in self._suspects

    def _quotations(self) -> Iterator[list[Word]]:
        for match in _QUOTATION.finditer(self._text):
            run = self._corpus.lexicon.words(match[1] or match[2])
            free = [word for word in run if word.stem not in self._allowed]
            if len(free) > 1 or any(map(self._suspect, free)):
                yield run

    def _names(self) -> Iterator[list[Word]]:
        corpus = self._corpus
        if corpus.lexicon.language == "de":  # German capitalises every noun.
            return
        words = [word for _, word in self._spans]
        proper = [w.content and w.stem in self._not_raters and corpus.is_proper(w) for w in words]
        for size in (3, 2):
            for at in range(len(words) - size + 1):
                if proper[at] and proper[at + size - 1]:
                    yield words[at : at + size]
        for (start, word), in_items in zip(self._spans, proper, strict=True):
            # Capitals throughout are emphasis, unless the items have them too.
            in_rule = capitalised(self._text, start) and (in_items or not word.text.isupper())
            rare = in_items and self._suspect(word) and corpus.zipf(word) < RARE_NAME
            if rare or (in_rule and word.stem in self._not_raters):
                yield [word]

    def _numbers(self) -> Iterator[list[Word]]:
        for at, (start, word) in enumerate(self._spans):
            if not word.text[0].isdecimal() or word.stem in self._allowed:
                continue
            after = self._text[start + len(word.text) :]
            if _LENGTH_UNIT.match(after) or _GRADING.search(self._text[:start]):
                continue
            unit = [following for _, following in self._spans[at + 1 : at + 2]]
            if len(word.stem) > 1 and word.stem != "10":
                yield [word]
            # Rules count to ten for their own reasons; with an item's unit it is that item's fact.
            elif word.stem != "1" and any(map(self._suspect, unit)):
                yield [word, *unit]

    def _phrases(self) -> Iterator[list[Word]]:
        for clause in _CLAUSE_END.split(self._text):
            words = self._corpus.lexicon.words(clause)
            for start in range(len(words)):
                end, weight = start, 0.0
                while end < len(words) and weight < PHRASE_WORDS:
                    weight += self._phrase_weight(words[end])
                    end += 1
                if weight >= PHRASE_WORDS:
                    yield words[start:end]

    def _phrase_weight(self, word: Word) -> float:
        if word.stem in self._allowed:
            return 0
        return 1 if self._suspect(word) else 0.2

    def _keywords(self) -> Iterator[list[Word]]:
        for _, word in self._spans:
            # Where no capital can mark a name, a long and fairly rare word is taken for one.
            limit = RARE_NAME if _CASELESS.match(word.stem) else RARE
            if self._suspect(word) and self._corpus.zipf(word) < limit:
                yield [word]
        for subject in subjects(self._text):
            yield from self._topic_words(subject)

    def _topic_words(self, subject: Subject) -> Iterator[list[Word]]:
        """The subject's words, if it is made of the items' own topics."""
        corpus = self._corpus
        parts = [corpus.lexicon.words(part) for part in subject.parts]
        # The noun phrase ends at its first preposition.
        heads = [next(filter(None, split_at(p, lambda w: not w.content)), []) for p in parts]
        taken = [head for head in heads if head and all(map(self._taken, head))]
        if 2 * len(taken) <= len(parts) - subject.topical:
            return
        word_list = subject.literal and len(taken) >= LIST_WORDS
        for head in taken:
            whole = corpus.source(head) is not None
            for word in head:
                if subject.qualified:
                    telling = corpus.zipf(word) < RARE_NAME
                elif subject.bare:
                    telling = subject.topical or word_list or corpus.is_proper(word)
                else:
                    telling = subject.topical and whole and len(head) > 1
                uncommon = not subject.qualified and corpus.zipf(word) < UNCOMMON
                if (telling or uncommon) and corpus.keyness(word) >= KEYNESS:
                    yield head if whole else [word]

    def _taken(self, word: Word) -> bool:
        return self._suspect(word) and bool(self._corpus.holders(word.stem))

    def _retellings(self) -> Iterator[Finding]:
        """A rule that is mostly one item's words, in another order."""
        corpus = self._corpus
        words = {word.stem: word for _, word in self._spans if self._suspect(word)}
        shared = Counter(number for stem in words for number in corpus.holders(stem))
        for number, count in sorted(shared.items()):
            if count < max(2, len(words) / 2):
                continue
            stems = [word.stem for word in corpus.words_of(number)]
            windows = (set(stems[at : at + WINDOW]) for at, s in enumerate(stems) if s in words)
            near = max((window & words.keys() for window in windows), key=len)
            chances = [WINDOW * 10 ** (corpus.zipf(words[stem]) - 9) for stem in near]
            odds = -sum(map(math.log10, chances)) - math.log10(len(corpus.items))
            # Common words also meet when an item talks of the very qualities that a rule names.
            unusual = any(corpus.zipf(words[stem]) < UNCOMMON for stem in near)
            if unusual and len(near) >= max(2, len(words) / 2) and odds >= RETELLING_ODDS:
                copied = ", ".join(word.text for stem, word in words.items() if stem in near)
                yield self._finding("wording", copied, number)
