"""JSONL, JSON and YAML."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rubric_opt.core.errors import InputError
from rubric_opt.data.cells import Row, quoted
from rubric_opt.data.limits import read_lines, require_small_document


def read_json(path: Path) -> Iterator[Row]:
    """The rows of a JSON or JSONL file. Tools give either suffix to either layout."""
    if _holds_a_row_a_line(path):
        for number, line in enumerate(read_lines(path), 1):
            if not line.isspace():
                yield _row(_parse(line, path, number), f"{path.name} line {number}")
    else:
        yield from _document_rows(_parse(_read_whole(path), path), path)


def numbered(records: Iterable[object], where: str) -> Iterator[Row]:
    """Records as rows, counted from 1."""
    for number, record in enumerate(records, 1):
        yield _row(record, f"{where} row {number}")


def _holds_a_row_a_line(path: Path) -> bool:
    named_so = path.suffix.lower() != ".json"
    with path.open(encoding="utf-8-sig") as file:
        lines = (line.strip() for line in iter(lambda: file.readline(2**22), "") if line.strip())
        first, second = next(lines, ""), next(lines, "")
    if first.startswith("[") or first == "{":
        return False
    return named_so or not first or (first.endswith("}") and second.startswith("{"))


def _read_whole(path: Path) -> str:
    require_small_document(path, path.stat().st_size)
    return path.read_text(encoding="utf-8-sig")


def _parse(text: str, path: Path, line: int | None = None) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path.name} line {line or error.lineno} is not valid JSON: "
            f"{error.msg.removesuffix(' at')} at column {error.colno}."
        ) from error


def _row(record: object, place: str) -> Row:
    if not isinstance(record, dict):
        raise InputError(f"{place} is {quoted(record)}, not an object with named columns.")
    return Row(record, place)


def _document_rows(document: Any, path: Path) -> Iterator[Row]:
    return numbered(_records(document, path), path.name)


def _records(document: Any, path: Path) -> Iterable[object]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    return [document]
