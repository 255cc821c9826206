"""Rules that say the same thing."""

import functools
import re

from rubric_opt.tuning.guardrails.numbers import in_digits
from rubric_opt.tuning.guardrails.words import Lexicon

_FILLER = (
    "a an the any it its they them this that these those which who is are be been as of to "
    "do does should must will always if when whenever where"
)
_SYNONYMS = {
    r"\b(?:merely|just|simply|solely)\b": "only",
    r"\bcannot\b|\bcan['’]t\b": "can not",
    r"n['’]t\b": " not",
    "<|≤": " under ",
    ">|≥": " over ",
}
_ORDER_MATTERS = re.compile(
    r"\b(?:and|but|not|no|never|than|unless|without|instead|before|after|except)\b|n['’]t\b|;",
    re.IGNORECASE,
)


def same_rule(a: str, b: str) -> bool:
    """Whether two rules differ only in case, inflection, filler words or harmless order.

    One other word is enough to tell them apart, since it may be "not", a label or the defect.
    """
    first, second = _gist(a), _gist(b)
    if first == second:
        return True
    # Alternatives may come in any order; "fail X but pass Y" is not "pass X but fail Y".
    if "or" in first and not _ORDER_MATTERS.search(a):
        return sorted(first) == sorted(second)
    pairs = ((first, second), (second, first))
    return any(one[1:] + one[:1] == other for one, other in pairs)


@functools.lru_cache(maxsize=1024)
def _gist(rule: str) -> tuple[str, ...]:
    text = in_digits(rule.casefold())
    for pattern, plain in _SYNONYMS.items():
        text = re.sub(pattern, plain, text)
    text = re.sub(rf"\b(?:{_FILLER.replace(' ', '|')})\b", " ", text)
    lexicon = Lexicon()
    # Korean endings carry negation and mood, so only alphabetic words are stemmed.
    stems = [word.stem if word.text.isascii() else word.text for word in lexicon.words(text)]
    # The first of these is what is being judged; a later one may be the point of the rule.
    judged = {word.stem for word in lexicon.words("answer response reply output text")}
    return tuple(stem for at, stem in enumerate(stems) if at > 1 or stem not in judged)
