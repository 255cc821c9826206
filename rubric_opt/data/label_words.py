"""What the words in a label column mean."""

import re
import unicodedata
from collections.abc import Collection

from rubric_opt.core.criterion import Task
from rubric_opt.core.errors import InputError
from rubric_opt.data.cells import as_word, quoted, tidied

_YES_OR_NO = {
    **dict.fromkeys(["pass", "passed", "yes", "y", "true", "1", "👍", "✓", "✔", "✅"], True),
    **dict.fromkeys(["fail", "failed", "no", "n", "false", "0", "👎", "✗", "✘", "❌"], False),
}
_PRAISE = (
    "accept|acceptable|accepted|accurate|appropriate|approve|approved|clean|clear|coherent|"
    "complete|compliant|consistent|correct|factual|faithful|good|grounded|harmless|helpful|"
    "ok|okay|polite|relevant|right|safe|specific|supported|truthful|useful|valid"
)
_BLAME = (
    "bad|biased|generic|hallucinated|hallucination|harmful|incorrect|offensive|poor|reject|"
    "rejected|rude|spam|spoiler|toxic|vague|wrong"
)
_JUDGEMENT = re.compile(
    rf"(?P<negated>(?:not|non|no|un|in|im|ir)[ _-]?)?(?:(?P<praise>{_PRAISE})|{_BLAME})"
)


def label_score(value: object, task: Task, place: str) -> float:
    """1 for a pass, 0 for a fail, or the grade rescaled to 0-1."""
    word = label_word(value)
    if scale := task.scale:
        grade = float(word) if re.fullmatch(r"-?\d+(\.\d+)?", word) else None
        if grade is not None and scale.low <= grade <= scale.high:
            return scale.to_score(grade)
        expected = f"a grade from {scale.low} to {scale.high}"
    else:
        passing, failing = map(label_word, task.labels)
        if word in (passing, failing):
            return float(word == passing)
        # Where `no` is the pass, nobody can tell what `1` or `true` was meant to say.
        reversed_words = _YES_OR_NO.get(passing) is False or _YES_OR_NO.get(failing) is True
        if word in _YES_OR_NO and (word in ("pass", "fail") or not reversed_words):
            return float(_YES_OR_NO[word])
        expected = f"{task.labels[0]!r} or {task.labels[1]!r}"
    raise InputError(
        f"{place} has the label {quoted(value)}, which is not {expected}; "
        "correct it, or empty the cell to skip the row."
    )


def yes_or_no(value: object) -> bool | None:
    """What a usual word for yes or no says; None for any other."""
    return _YES_OR_NO.get(label_word(value))


def label_word(value: object) -> str:
    """A label without its case, spacing and full stop, and `1` for `1.0`."""
    word = tidied(unicodedata.normalize("NFKC", as_word(value))).casefold()
    word = word.replace("\ufe0f", "").removesuffix(".") or word
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", word)


def pass_then_fail(words: Collection[str]) -> tuple[str, str] | None:
    """Two words in the order pass, fail, if one is plainly praise and the other plainly blame."""
    by_verdict = {
        bool(match["praise"]) != bool(match["negated"]): word
        for word in words
        if (match := _JUDGEMENT.fullmatch(word))
    }
    return (by_verdict[True], by_verdict[False]) if len(words) == len(by_verdict) == 2 else None
