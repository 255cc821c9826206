"""Rows and the values in them, whatever format they came from."""

import json
import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from rubric_opt.core.errors import InputError

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Row:
    """One row as it was stored, and where to find it."""

    values: dict[str, object]
    place: str
    """Such as "labels.csv row 12"."""


def as_json(value: object) -> str:
    """JSON that can be written as UTF-8, for values of any type that a table holds."""
    try:
        return _whole_characters(json.dumps(value, ensure_ascii=False, default=_plain))
    except (RecursionError, TypeError, ValueError) as error:
        raise InputError(f"A cell cannot be written as JSON ({error}); make it text.") from error


def as_text(value: object) -> str:
    """A cell as the judge reads it: text as typed, nothing for a gap, JSON for the rest."""
    if isinstance(value, str):
        return _whole_characters(value.replace("\r\n", "\n").replace("\r", "\n"))
    if is_blank(value):
        return ""
    if isinstance(value, Mapping | list | tuple | int | float):
        return as_json(value)
    return as_text(_plain(value))


def as_word(value: object) -> str:
    """A cell as an id or a label: trimmed, and 7 where a table with gaps made it 7.0."""
    if isinstance(value, float | Decimal) and math.isfinite(value) and value == int(value):
        return str(int(value))
    return as_text(value).strip()


def is_blank(value: object) -> bool:
    """Whether the cell is empty. The text `NA` is not."""
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, float) and math.isnan(value))


def tidied(text: str) -> str:
    """The text without the differences of spacing and accents that editors introduce."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def quoted(value: object) -> str:
    """A value short enough for a message."""
    text = tidied(as_text(value))
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _whole_characters(text: str) -> str:
    # A log cut in the middle of an emoji holds half a character, which nothing can encode.
    return text if text.isascii() else _HALF_CHARACTER.sub("\ufffd", text)
