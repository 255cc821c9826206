"""Text as words that can be compared across case, inflection and script."""

import functools
import gzip
import math
import unicodedata
from collections.abc import Iterator
from importlib.resources import files
from typing import NamedTuple

import msgpack
import regex
import Stemmer
import wordfreq
from more_itertools import split_into

FUNCTION_WORDS = 100
"""A language's commonest words are its grammar, and say nothing of any topic."""
LONGEST_WORD = 8
"""In characters, for Chinese, Japanese and Korean."""

_UNLISTED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_ASIAN = rf"\p{{Han}}\p{{Hangul}}\p{{Hiragana}}\p{{Katakana}}ー{_UNLISTED}"
_TOKEN = regex.compile(
    rf"[[\p{{L}}\p{{M}}]--[{_ASIAN}]]+(?:['’][a-zA-Z]+)?|\d+(?:[.,]\d+)*"
    rf"|\p{{Hangul}}+|\p{{Han}}+|[\p{{Katakana}}ー]+|\p{{Hiragana}}+|[{_UNLISTED}]\p{{M}}*",
    regex.V1,
)
_SCRIPT = regex.compile(
    r"(?P<ko>\p{Hangul})|(?P<han>\p{Han})|(?P<ja>[\p{Katakana}ー])"
    rf"|(?P<unlisted>[\p{{Hiragana}}{_UNLISTED}])|(?P<number>\d)"
)
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_INVISIBLE = regex.compile(r"\p{Cf}")


class Word(NamedTuple):
    """One word, wherever it stands."""

    text: str
    stem: str
    zipf: float
    """Log10 of its uses per billion words: 3 is rare, 6 very common, and 0 unknown."""
    content: bool
    """False for grammar, numbers, and scripts that no word list covers."""


def normalize(text: str) -> str:
    """The text without differences of width, composition or invisible characters."""
    return str(_INVISIBLE.sub("", unicodedata.normalize("NFKC", text)))


class Lexicon:
    """Splits and stems text in English, in the language of a sample, and in East Asian scripts."""

    def __init__(self, sample: str = "") -> None:
        self.language = _language_of(sample)
        self._han_language = "ja" if _KANA.search(sample) else "zh"
        # Snowball knows most of wordfreq's languages by the same code.
        try:
            self._stemmer = Stemmer.Stemmer(self.language)
        except KeyError:
            self._stemmer = Stemmer.Stemmer("en")
        self._words_of = functools.cache(self._analyse)

    def spans(self, text: str) -> Iterator[tuple[int, Word]]:
        """Each word of a normalized text, with the place where it starts."""
        for match in _TOKEN.finditer(text):
            start = match.start()
            for word in self._words_of(match[0]):
                yield start, word
                start += len(word.text)

    def words(self, text: str) -> list[Word]:
        """The words of any text."""
        return [word for token in _TOKEN.findall(normalize(text)) for word in self._words_of(token)]

    def _analyse(self, token: str) -> list[Word]:
        script = _SCRIPT.match(token)
        match script and script.lastgroup:
            case "ko":
                return [_listed(token, _korean_stem(token), "ko")]
            case "han":
                return self._han(token)
            case "ja":
                return [_listed(token, token, "ja")]
            case "number" | "unlisted":
                return [Word(token, token.replace(",", ""), 0, content=False)]
        return [self._alphabetic(token)]

    def _han(self, run: str) -> list[Word]:
        language = self._han_language
        stems = _segment(run.translate(_simplified()) if language == "zh" else run, language)
        texts = split_into(run, map(len, stems))
        return [_listed("".join(t), stem, language) for t, stem in zip(texts, stems, strict=True)]

    def _alphabetic(self, token: str) -> Word:
        folded = token.casefold().replace("’", "'").removesuffix("'s")
        languages = {"en", self.language}
        content = len(folded) > 1 and not any(folded in _commonest(code) for code in languages)
        # "penalizes" is no rarer than "penalize", nor "greetings" than "greeting".
        forms = (folded, folded.removesuffix("s"))
        zipf = max(_zipf(form, code) for form in forms for code in languages)
        return Word(token, self._stemmer.stemWord(folded), zipf, content)


def _listed(text: str, stem: str, language: str) -> Word:
    content = len(stem) > 1 and stem not in _commonest(language)
    return Word(text, stem, _zipf(stem, language), content)


def _zipf(word: str, language: str) -> float:
    # wordfreq's own look-up tokenizes first, which needs MeCab or jieba for these languages.
    return math.log10(wordfreq.get_frequency_dict(language).get(word, 1e-9)) + 9


@functools.cache
def _commonest(language: str, count: int = FUNCTION_WORDS) -> frozenset[str]:
    return frozenset(wordfreq.top_n_list(language, count, wordlist="small"))


def _language_of(sample: str) -> str:
    """The language whose function words make up most of the sample's alphabetic words."""
    tokens = [token for token in _TOKEN.findall(sample.casefold()) if not _SCRIPT.match(token)]

    def hits(language: str) -> int:
        return sum(token in _commonest(language) for token in tokens)

    # They are about half of running English. Settling it here saves loading forty lists.
    if hits("en") >= 0.25 * len(tokens):
        return "en"
    return max(sorted(set(wordfreq.available_languages("small")) - {"ja", "ko", "zh"}), key=hits)


def _korean_stem(token: str) -> str:
    """The commonest beginning after which only particles and endings are left."""
    endings = _commonest("ko", 2 * FUNCTION_WORDS)
    cuts = [len(token)]
    for cut in range(min(len(token) - 1, LONGEST_WORD), 0, -1):
        if any(token[cut:end] in endings for end in cuts):
            cuts.append(cut)
    stems = [token[:cut] for cut in reversed(cuts)]
    # One syllable is too often a surname to be taken as the stem.
    likely = [stem for stem in stems if len(stem) > 1 or stem in endings] or stems
    return max(likely, key=lambda stem: _zipf(stem, "ko"))


def _segment(run: str, language: str) -> list[str]:
    """Han characters as their likeliest words; uncommon leftovers join up, as names do."""
    best = [(0.0, 0)]  # For each end: the log-probability so far, and where the last word starts.
    known = wordfreq.get_frequency_dict(language)
    for end in range(1, len(run) + 1):
        starts = (s for s in range(max(0, end - LONGEST_WORD), end - 1) if run[s:end] in known)
        best.append(
            max((best[s][0] + _zipf(run[s:end], language) - 9, s) for s in (*starts, end - 1))
        )
    parts: list[str] = []
    end, joining = len(run), False
    while end:
        part = run[best[end][1] : end]
        leftover = len(part) == 1 and _zipf(part, language) < 5
        parts.append(part + parts.pop() if leftover and joining else part)
        end, joining = end - len(part), leftover
    return parts[::-1]


@functools.cache
def _simplified() -> dict[int, str]:
    """wordfreq lists Chinese in simplified characters; its own converter imports jieba."""
    table = files("wordfreq") / "data" / "_chinese_mapping.msgpack.gz"
    return dict(msgpack.unpackb(gzip.decompress(table.read_bytes()), strict_map_key=False))
