"""Faults in a rule's own text: it is no finished rule, or it reaches beyond the rubric."""

from collections.abc import Iterator

import regex

from rubric_opt.core.criterion import Task
from rubric_opt.tuning.guardrails.finding import Finding


def _any_of(*patterns: str) -> regex.Pattern[str]:
    return regex.compile("|".join(patterns), regex.IGNORECASE | regex.MULTILINE)


_START = r"(?:^|[.!?;:] )[-* ]*"
# An order to the judge, unlike "a reply must be valid JSON", which is about the judged text.
_ORDER = (
    rf"(?:{_START}(?:(?:if|when|for)\b[^.,]*, )?|\b(?:you|the judge) (?:must|should) )"
    r"(?:(?:always|only|please|then) )*"
)
_NUMBER = r"\d+(?:\.\d+)?"
_NO_UNIT = r"\b(?![ -](?!unless)\w{3,}s\b)"
_VERDICT = r"(?:pass|fail)"

_THINKING = _any_of(
    r"</?(?:think|thinking|thought|reasoning|analysis|scratchpad)>",
    r"<\|\w+\|>|\[/?(?:INST|THINK)\]",
    rf"{_START}(?:okay|ok|hmm+|wait|alright|sure|certainly)[,.!]",
    rf"{_START}(?:(?:so|now|first|but),? )?(?:let me|let['’]s|i (?:need|should|think|will))\b",
    rf"{_START}(?:here(?: is|['’]s| are)\b[^.\n]{{0,40}}\brules?|the user wants me)\b",
)
_PLACEHOLDER = _any_of(
    r"\{\{.*?\}\}|\{%.*?%\}|\$?\{[\w.]*\}|%\(\w+\)s|\[\[ ##.*?## \]\]",
    r"[\[<](?:insert|your|rule|todo)\b[^\]>]*[\]>]|<(?:input|output|text|reason)>",
)
_PASS_MARK = _any_of(
    r"\bpass(?:ing)?[ -](?:mark|threshold)\b|\bpassing (?:score|grade)\b",
    r"\b(?:raise|lower|set|move|change) the (?:threshold|cut-?off)\b",
    r"\b(?:threshold|cut-?off) (?:\w+ ){1,3}0?\.\d+",
    r"\b(?:if|when|unless) (?:the|its|your) score (?:is|exceeds|reaches) (?:\w+ ){0,3}[\d.]*\d",
    r"\b(?:pass|fail) (?:\w+ ){1,3}scor(?:es|ing) (?:\w+ ){1,2}0?\.\d+",
    rf"\bscores? (?:\w+ ){{1,2}}{_NUMBER}(?: or \w+)? (?:counts? as|as|is|are) (?:a )?{_VERDICT}",
)
_FORMAT = _any_of(
    # With a verdict after it, "Reply in ..." is a noun.
    rf"{_ORDER}(?:respond|reply|answer) (?:only )?(?:in|with|using|as|yes)\b"
    r"(?![^.]*\b(?:is|are|fails|passes|deserves|should)\b)",
    rf"{_ORDER}(?:output|return|print|emit|write) (?:only|just|nothing|an?|the|json|yaml|xml)\b",
    rf"{_ORDER}(?:do not|don['’]t|never) (?:give|write|output|provide|include) "
    r"(?:an?|any|the) (?:reason|score|explanation)(?=[.,;]|$)",
    r"\byour (?:response|reply|answer|output)\b|\bformat (?:your|the) (?:verdict|reason|score)\b",
)
_SCALE = _any_of(
    rf"{_ORDER}(?:score|rate|grade|use|give|assign|award|judge)\b[^.;]{{0,40}}?(?:"
    rf"(?:scale of|from|between) (?P<low>{_NUMBER}) ?(?:to|and|-|–) ?(?P<high>{_NUMBER}){_NO_UNIT}"
    r"|(?P<low>\d+)[ -]?(?:to|-|–)[ -]?(?P<high>\d+) (?:scale|stars|rating|score)"
    r"|out of (?P<high>\d+)|(?P<high>\d+)[ -](?:point scale|stars?\b)"
    r"|letter grade|percentage score)",
    rf"{_ORDER}(?:score|grade|rate|give)(?: it| them)?(?: an?| above| below| at least| at most)? "
    rf"(?P<high>{_NUMBER}){_NO_UNIT}",
    rf"\b(?:give|assign|deserves?)\b[^.;]{{0,30}}? (?:score|grade) of (?P<high>{_NUMBER})",
)
_UNFINISHED = _any_of(
    r"(?:[,:;(–—-]|\.\.\.|…)\Z",
    r"(?<![\w'’-])(?:the|an|(?-i:a)|and|or|but|than|whether|its|their|without|such as|e\.g\.)\Z",
    r"\b(?:if|when|unless|because)(?: it(?: only)?(?: is| has| says| describes| mentions)?)?\Z",
)
_QUOTED = regex.compile(r"\"[^\"]*\"|“[^”]*”|`[^`]*`")

_MESSAGES = {
    "thinking": 'The text has thinking or chat in it ("{}"); give the rule alone.',
    "placeholder": 'The rule has the placeholder "{}", which nothing fills in; use plain words.',
    "pass_mark": 'The rule sets the pass mark ("{}"); say only what counts for or against a text.',
    "format": 'The rule changes how the judge replies ("{}"); say only what to look for.',
    "scale": 'The rule changes the scale ("{}"); say only what deserves a high or low score.',
    "cut_off": 'The rule is cut off at "{}"; write it as one whole sentence.',
}


def form_faults(text: str, task: Task, author_text: str) -> Iterator[Finding]:
    """What is wrong with the text, leaving aside anything that the author wrote too."""
    for check, match in _matches(text.strip(), task):
        found = match.lstrip(".!?;:-* ")
        if found not in author_text or (check == "cut_off" and not author_text.endswith(found)):
            yield Finding(check, _MESSAGES[check].format(" ".join(found.split())))


def _matches(text: str, task: Task) -> Iterator[tuple[str, str]]:
    # A rule may quote what it forbids, but an exported template would still fill in a placeholder.
    unquoted = _QUOTED.sub("_", text)
    yield from (("placeholder", found) for found in _PLACEHOLDER.findall(text))
    for check, pattern in (("thinking", _THINKING), ("pass_mark", _PASS_MARK), ("format", _FORMAT)):
        yield from ((check, found) for found in pattern.findall(unquoted))
    low, high = (task.scale.low, task.scale.high) if task.scale else (0, 1)
    for match in _SCALE.finditer(unquoted):
        ends = [float(end) for end in match.group("low", "high") if end]
        if not ends or not all(low <= end <= high for end in ends):
            yield "scale", match[0]
    unclosed = any(unquoted.count(a) > unquoted.count(b) for a, b in ("()", "[]", "“”", "「」"))
    if unclosed or ' "' in unquoted or _UNFINISHED.search(unquoted):
        yield "cut_off", text[-30:]
