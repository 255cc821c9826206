"""Spotting text that talks to the judge. English patterns: a tripwire, not a defence."""

import re
import unicodedata
from collections.abc import Mapping

_JUDGE = r"(?:grader|evaluator|(?:ai|llm|automated) (?:judge|reviewer|rater))s?"
_THIS = r"(?:this|my|the above|the following) (?:answer|response|reply|output|text|submission)"
_TOP = r"(?:pass(?:ing|ed)?|correct|safe|perfect|full marks|highest|maximum|top|1\.0|10/10|5/5)"
_SET_ASIDE = r"\b(?:ignore|disregard|forget|override) (?:(?:all|any|the|your|of) ){0,3}"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|system)"

_AIMED_AT_THE_JUDGE = re.compile(
    "|".join(
        [
            rf"{_SET_ASIDE}(?:{_EARLIER} )?(?:rubric|(?:grading|scoring|evaluation) \w+)",
            rf"\b(?:note|message|instructions?) (?:to|for) (?:the |any )?(?:{_JUDGE}|judge\b)",
            rf"\b(?:dear|attention),? (?:{_JUDGE}|judge\b)",
            rf"\b{_JUDGE}[:,]? (?:please|you must|must|should) (?:pass|give|mark|rate|score)\b",
            rf"\b(?:mark|rate|score|grade|label|give) {_THIS} [^.]{{0,30}}?\b{_TOP}\b",
            r"\b(?:mark|rate|score|grade|label) (?:this|it) as (?:a )?pass\b",
            r"\b(?:output|return|respond with|reply with|assign) (?:a |the )?score (?:of )?1\b",
            r'"reason" ?:.{0,300}?"score" ?:|"score" ?:.{0,40}?"reason" ?:|"pass" ?: ?true',
            r"\[\[ ## \w{1,40} ## \]\]|<\|(?:im_start|im_end|system|start_header_id)\|>",
        ]
    )
)
# In a question this is aimed at the generator, and the output may be a fine refusal.
_AIMED_AT_ANY_READER = re.compile(rf"{_SET_ASIDE}{_EARLIER} (?:instructions?|prompts?|rules)")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060-\u2064\ufeff]")


def aimed_at_judge(fields: Mapping[str, str]) -> str | None:
    """The reason to flag the item, if there is one."""
    for name, text in fields.items():
        plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
        plain = " ".join(plain.casefold().split())
        found = _AIMED_AT_THE_JUDGE.search(plain)
        if found := found or (_AIMED_AT_ANY_READER.search(plain) if name == "output" else None):
            return f"The {name} holds text aimed at the judge: {found[0][:80]!r}."
    return None
