"""Pairs of reasons, labelled as naming the same defect or not."""

from dataclasses import dataclass
from pathlib import Path

from rubric_opt.core.errors import InputError
from rubric_opt.data.cells import as_text, is_blank, quoted
from rubric_opt.data.columns import listed, plain_name
from rubric_opt.data.label_words import label_word, yes_or_no
from rubric_opt.data.rows import Source, read_rows, source_name

_TEXTS = ("output", "human_reason", "judge_reason")
_COLUMNS = (*_TEXTS, "same")


@dataclass(frozen=True, slots=True)
class ReasonPair:
    """Two reasons for failing one output."""

    output: str
    human_reason: str
    judge_reason: str
    same: bool


def read_reason_pairs(source: Source, *, root: Path = Path()) -> list[ReasonPair]:
    """The pairs whose `same` is filled in."""
    pairs = []
    seen: dict[str, None] = {}
    for row in read_rows(source, root=root, names=_COLUMNS):
        values = {plain_name(column): value for column, value in row.values.items()}
        seen |= dict.fromkeys(values)
        if is_blank(answer := values.get("same")):
            continue
        same = {"same": True, "different": False}.get(label_word(answer), yes_or_no(answer))
        if same is None:
            raise InputError(f"{row.place} has {quoted(answer)} under `same`; write yes or no.")
        for name in _TEXTS:
            if name not in values or (name != "output" and is_blank(values[name])):
                raise InputError(f"{row.place} has no {name}; a pair needs {listed(_COLUMNS)}.")
        output, human_reason, judge_reason = (as_text(values[name]) for name in _TEXTS)
        pairs.append(ReasonPair(output, human_reason, judge_reason, same))
    if seen and "same" not in seen:
        raise InputError(f"{source_name(source)} has no 'same' column; it has {listed(seen)}.")
    return pairs
