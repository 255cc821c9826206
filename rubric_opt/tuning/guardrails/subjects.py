"""The places in a rule that name a subject: "replies about X", "if it mentions X or Y"."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

TEXT_NOUNS = (
    "answer response reply output input text passage statement sentence message item word "
    "phrase question explanation description summary content"
)
"""What rules call the thing that they judge."""

_TEXT = rf"(?:{'|'.join(TEXT_NOUNS.split())}|replies|summaries|anything|those|clause)s?"
_ABOUT = r"(?:about|regarding|concerning|involving|featuring|related to|on the topic of)"
_TOPIC = (
    rf"(?:{_TEXT}|is|are|talks?|talking) {_ABOUT}|(?:discuss|involv|featur)(?:es?|ed|ing)?"
    r"|concerns|deals? with|call(?:s|ing)? (?:it|them)(?: an?)?"
    r"|the (?:key)?(?:words?|terms?|phrases?)"
)
_MENTION = (
    r"(?:(?P<literal>contain|quot|say)|mention|includ|cit|nam|describ|list|us|advis|recommend)"
    r"(?:e?s?|ed|ing)|refer(?:s|ring)? to|speaks? of|references?"
    r"|such as|like|e\.g\.|for example"
)
_END = (
    r"(?P<qualified>,? \b(?:without|rather|instead|but|unless|yet|and (?:does not|never))\b)"
    r"|[.;()!?\n]|$|\b(?:if|when|because|that|which|is|are)\b"
)
_ENGLISH = regex.compile(
    rf"\b(?:(?P<topic>{_TOPIC})|{_MENTION})[ ,:]+(?:(?:any |1 )?of:? )?(?P<list>.*?)(?={_END})",
    regex.IGNORECASE,
)
_EAST_ASIAN = regex.compile(
    r"(?P<list>\p{Hangul}+) (?:관한|관련|나오|등장)"
    r"|(?P<list>[\p{Han}\p{Katakana}ーや、]+)(?:に関する|について|に言及|が出|が登場)"
    r"|(?:关于|關於|有关|涉及|提到|提及)(?P<list>[\p{Han}、]+?)(?:的|就|则|\P{Han}|$)"
)
_SEPARATOR = regex.compile(r"[,/、或和や]|\b(?:or|and|nor)\b", regex.IGNORECASE)
_DETERMINER = regex.compile(r"(?:an?|the|its|their|any|some|no|(?:an)?other)\b", regex.IGNORECASE)


class Subject(NamedTuple):
    """What follows one such marker."""

    parts: list[str]
    """The members of the list, or the one thing."""
    topical: bool
    """The marker says what the text is about, and not merely what it has in it."""
    bare: bool
    """No article leads it. "Mentions a character" names a kind; "mentions dragons", a thing."""
    literal: bool = False
    """The marker asks for the very words: "contains", "says"."""
    qualified: bool = False
    """A condition follows, so the subject alone decides nothing: "... without a time frame"."""


def subjects(rule: str) -> Iterator[Subject]:
    """Every subject that the rule names."""
    for match in _ENGLISH.finditer(rule, overlapped=True):
        bare = not _DETERMINER.match(match["list"])
        yield Subject(
            _parts(match["list"]),
            topical=bool(match["topic"]),
            bare=bare,
            literal=bool(match["literal"]),
            qualified=bool(match["qualified"]),
        )
    for match in _EAST_ASIAN.finditer(rule):
        yield Subject(_parts(match["list"]), topical=False, bare=True)


def _parts(listing: str) -> list[str]:
    return [part.strip() for part in _SEPARATOR.split(listing) if part.strip()]
