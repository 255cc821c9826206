"""The sizes past which input is refused. Nothing is ever cut to fit."""

from collections.abc import Iterator
from pathlib import Path

from rubric_opt.core.errors import InputError

MAX_LABEL_ROWS = 200_000
MAX_ITEM_CHARACTERS = 2_000_000
"""All judged fields of one item together."""
MAX_LINE_CHARACTERS = 20_000_000
MAX_DOCUMENT_BYTES = 200_000_000
"""For the formats that cannot be read a row at a time."""


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file with their endings, one in memory at a time."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
            if len(line) == MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{path.name} line {number} reaches the limit of {MAX_LINE_CHARACTERS:,} "
                    "characters; put each row on a line of its own."
                )
            yield line


def require_small_document(path: Path, size: int) -> None:
    """Refuse a file that is too large to hold in memory."""
    if size > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{path.name} holds more than {MAX_DOCUMENT_BYTES // 10**6} MB, the limit for this "
            "format; save it as JSONL, CSV or Parquet, which have none."
        )


def read_whole(path: Path) -> str:
    """The text of a UTF-8 file that has to be parsed in one piece."""
    require_small_document(path, path.stat().st_size)
    return path.read_text(encoding="utf-8-sig")
