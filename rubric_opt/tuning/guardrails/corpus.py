"""An index of the training items' words, and of their raters' words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet

import regex

from rubric_opt.core.item import Item
from rubric_opt.tuning.guardrails.numbers import in_digits
from rubric_opt.tuning.guardrails.words import Lexicon, Word, normalize

_MID_SENTENCE = regex.compile(r"(?<=[\p{L}\p{N},] )")
_SHOUTING = regex.compile(r"\b\p{Lu}++(?:[^\p{L}\n]++\p{Lu}++\b){3,}")
_SAMPLE_ITEMS = 100
_SAMPLE_CHARACTERS = 300


def capitalised(text: str, start: int) -> bool:
    """Whether the word there has a capital that no start of a sentence explains."""
    return text[start].isupper() and bool(_MID_SENTENCE.match(text, start))


class Corpus:
    """Answers where the training items use a word or a run of words."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        sample = (text for item in items[:_SAMPLE_ITEMS] for text in item.fields.values())
        self.lexicon = Lexicon(" ".join(text[:_SAMPLE_CHARACTERS] for text in sample))
        self.rationale_counts = Counter(item.passed for item in items for _ in item.rationales)
        """How many rationales the passed items have, and how many the failed."""
        self._words: list[list[Word]] = []
        self._lines: list[str] = []
        self._holders: defaultdict[str, set[int]] = defaultdict(set)
        self._reasons: defaultdict[str, list[tuple[int, set[str]]]] = defaultdict(list)
        self._forms: Counter[Word] = Counter()
        self._capitals: Counter[str] = Counter()
        for number, item in enumerate(items):
            self._add(number, item)
        self._total = self._forms.total()
        self._uses: Counter[str] = Counter()
        self._lower_case: Counter[str] = Counter()
        self._zipf: dict[str, float] = {}
        for word, count in self._forms.items():
            self._uses[word.stem] += count
            self._lower_case[word.stem] += count * word.text.islower()
            self._zipf[word.stem] = max(word.zipf, self._zipf.get(word.stem, 0))

    def _add(self, number: int, item: Item) -> None:
        text = in_digits(normalize("\n".join(item.fields.values())))
        # A passage in capitals, as contracts have, is no row of names.
        text = _SHOUTING.sub(lambda passage: passage[0].lower(), text)
        spans = list(self.lexicon.spans(text))
        words = [word for _, word in spans]
        self._words.append(words)
        self._lines.append(_line(words))
        self._forms.update(words)
        self._capitals.update(word.stem for start, word in spans if capitalised(text, start))
        for stem in {word.stem for word in words}:
            self._holders[stem].add(number)
        for rationale in item.rationales:
            stems = {word.stem for word in self.lexicon.words(rationale) if word.content}
            for stem in stems:
                self._reasons[stem].append((number, stems))

    def holders(self, stem: str) -> AbstractSet[int]:
        """The positions of the items that use this stem."""
        return self._holders.get(stem, frozenset())

    def reasons(self, stem: str) -> Sequence[tuple[int, AbstractSet[str]]]:
        """Each rationale that uses this stem, as its item's position and its own stems."""
        return self._reasons.get(stem, ())

    def words_of(self, number: int) -> Sequence[Word]:
        """The words of the item at this position."""
        return self._words[number]

    def source(self, run: Sequence[Word]) -> int | None:
        """The position of the first item that has these words in a row, in any inflection."""
        line = _line(run)
        candidates = min((self.holders(word.stem) for word in run), key=len, default=())
        return next((number for number in sorted(candidates) if line in self._lines[number]), None)

    def zipf(self, word: Word) -> float:
        """How common the word is in general use, in its own form or any that the items have."""
        return max(word.zipf, self._zipf.get(word.stem, 0))

    def keyness(self, word: Word) -> float:
        """How many times more often the items use the word than the language at large does."""
        return float(self._uses[word.stem] / max(self._total, 1) / 10 ** (self.zipf(word) - 9))

    def is_proper(self, word: Word) -> bool:
        """Whether the items capitalise the word in mid-sentence more often than not."""
        return self._capitals[word.stem] > self._lower_case[word.stem]


def _line(words: Iterable[Word]) -> str:
    return f" {' '.join(word.stem for word in words)} "
