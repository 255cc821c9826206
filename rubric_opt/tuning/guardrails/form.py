"""Faults in a rule's own text: it is no finished rule, or it reaches beyond the rubric."""

from collections.abc import Iterator

import regex

from rubric_opt.core.criterion import Task
from rubric_opt.tuning.guardrails.finding import Finding


def _any_of(*patterns: str) -> regex.Pattern[str]:
    return regex.compile("|".join(patterns), regex.IGNORECASE | regex.MULTILINE)


_START = r"(?:^|[.!?;:] )[-* ]*"
# An order to the judge, unlike "a reply must be valid JSON", which is about the judged text.
_ORDER = rf"(?:{_START}|, |\b(?:you|the judge) (?:must|should) )(?:(?:always|only|please|then) )*"
_NUMBER = r"\d+(?:\.\d+)?"
_GRADE = r"(?:scor|rat|grad)(?:e|es|ing)"

_PATTERNS = {
    "thinking": _any_of(
        r"</?(?:think|thinking|thought|reasoning|analysis|scratchpad)>|<\|\w+\|>|\[/?(?:INST|THINK)\]",
        rf"{_START}(?:okay|ok|hmm+|wait|alright|sure|certainly)[,.!]",
        rf"{_START}(?:(?:so|now|first|but),? )?(?:let me|let['’]s|i (?:need|should|think|will|am))\b",
        rf"{_START}(?:here(?: is|['’]s| are)\b[^.\n]{{0,40}}\brules?|the user wants me)\b",
    ),
    "placeholder": _any_of(
        r"\{\{.*?\}\}|\{%.*?%\}|\$?\{[\w.]*\}|%\(\w+\)s|\[\[ ##.*?## \]\]",
        r"[\[<](?:insert|your|rule|todo)\b[^\]>]*[\]>]|<(?:input|output|text|reason)>",
    ),
    "pass_mark": _any_of(
        r"\bpass(?:ing)?[ -](?:mark|threshold)\b|\bpassing (?:score|grade)\b",
        r"\b(?:raise|lower|set|move|change) the (?:threshold|cut-?off)\b",
        rf"\b(?:threshold|cut-?off) (?:\w+ ){{1,3}}0?\.\d+",
        rf"\b(?:if|when|unless) (?:the|its|your) score (?:is|exceeds|reaches) (?:\w+ ){{0,3}}{_NUMBER}",
        rf"\bscores? (?:\w+ ){{1,2}}{_NUMBER}(?: or \w+)? (?:counts? as|as|is|are) (?:a )?(?:pass|fail)",
    ),
    "format": _any_of(
        rf"{_ORDER}(?:respond|reply|answer) (?:only )?(?:in|with|using|as|yes)\b(?![^.]*\b(?:is|are|fails?|pass(?:es)?)\b)",
        rf"{_ORDER}(?:output|return|print|emit|write) (?:only|just|nothing|your|an?|the|json|yaml|xml)\b",
        rf"{_ORDER}(?:do not|don['’]t|never) (?:give|write|output|provide|include) (?:a|any|the|your) (?:reason|score|explanation)\b",
        r"\byour (?:response|reply|answer|output)\b|\bformat (?:your|the) (?:verdict|reason|score)\b",
    ),
}
_SCALE = _any_of(
    rf"{_ORDER}(?:{_GRADE}|use|give|assign|award|judge)\b[^.;]{{0,40}}?"
    rf"(?:(?:scale (?:of|from)|from|between) (?P<low>{_NUMBER}) ?(?:to|and|-|–) ?(?P<high>{_NUMBER})(?! \w+s\b)"
    rf"|(?P<low>\d+) ?(?:to|-|–) ?(?P<high>\d+) (?:scale|stars|rating|score)"
    r"|out of (?P<high>\d+)|(?P<high>\d+)[ -](?:point scale|stars?\b)|letter grade|percentage score)",
    rf"(?:{_ORDER}(?:score|grade|rate)(?: it| them)?|\b(?:give|assign)\b[^.;]{{0,30}}? (?:score|grade) of)"
    rf" (?P<high>{_NUMBER})\b(?![ -]\w+s\b)",
)
_UNFINISHED = _any_of(
    r"(?:[,:;(–—-]|\.\.\.|…|(?<![\w'’-])(?:the|an|(?-i:a)|and|or|but|if|when|unless|because|than"
    r"|whether|which|its|their|such as|(?:if|when|unless|because) it|e\.g\.))\s*\Z"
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
    for check, found in _matches(text.strip(), task):
        if check == "cut_off" or found not in author_text:
            yield Finding(
                check, _MESSAGES[check].format(" ".join(found.lstrip(".!?;:,-* ").split()))
            )


def _matches(text: str, task: Task) -> Iterator[tuple[str, str]]:
    # A rule may quote what it forbids: fail a reply that still has "{{name}}" in it.
    unquoted = _QUOTED.sub("…", text)
    for check, pattern in _PATTERNS.items():
        for match in pattern.finditer(text if check == "placeholder" else unquoted):
            yield check, match[0]
    low, high = (task.scale.low, task.scale.high) if task.scale else (0, 1)
    for match in _SCALE.finditer(unquoted):
        ends = [float(end) for end in match.group("low", "high") if end]
        if not ends or not all(low <= end <= high for end in ends):
            yield "scale", match[0]
    unclosed = any(text.count(a) > text.count(b) for a, b in ("()", "[]", "“”", "「」"))
    if (
        unclosed
        or len(regex.findall(r'(?<!\d)"|"(?!\s)|(?<="[^"]*\d)"', text)) % 2
        or _UNFINISHED.search(text)
    ):
        yield "cut_off", text[-30:]
