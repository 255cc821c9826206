"""JSONL, JSON and YAML."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from more_itertools import all_equal

from rubric_opt.core.errors import InputError
from rubric_opt.data import promptfoo
from rubric_opt.data.cells import Row, quoted
from rubric_opt.data.columns import listed, names_for, plain_name
from rubric_opt.data.limits import MAX_LINE_CHARACTERS, read_lines, read_whole


def read_json(path: Path) -> Iterator[Row]:
    """The rows of a JSON or JSONL file. Tools give either suffix to either layout."""
    name = path.name
    if _holds_a_row_a_line(path):
        for number, line in enumerate(read_lines(path), 1):
            if not line.isspace():
                yield _row(_parse(line.rstrip(), name, number), f"{name} line {number}")
    else:
        yield from numbered(_records(_parse(read_whole(path), name), name), name)


def read_yaml(path: Path) -> Iterator[Row]:
    """The rows of a YAML file, with `007`, `no` and dates left as they were typed."""
    document = _parse_yaml(path)
    return numbered(_records([] if document is None else document, path.name), path.name)


def numbered(records: Iterable[object], where: str) -> Iterator[Row]:
    """Records as rows, counted from 1."""
    for number, record in enumerate(records, 1):
        if isinstance(record, Mapping):
            record = {str(name): value for name, value in record.items()}
        yield _row(record, f"{where} row {number}")


def _holds_a_row_a_line(path: Path) -> bool:
    with path.open(encoding="utf-8-sig") as file:
        pieces = iter(lambda: file.readline(MAX_LINE_CHARACTERS), "")
        lines = filter(None, map(str.strip, pieces))
        first, second = next(lines, ""), next(lines, "")
    if first.startswith("[") or first == "{":
        return False
    named_so = path.suffix.lower() != ".json"
    return named_so or not first or (first.endswith("}") and second.startswith("{"))


def _parse(text: str, where: str, line: int | None = None) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{where} line {line or error.lineno} is not valid JSON: "
            f"{error.msg.removesuffix(' at')} at column {error.colno}."
        ) from error


def _parse_yaml(path: Path) -> object:
    import yaml

    class AsTyped(yaml.SafeLoader):
        pass

    for kind in ("bool", "int", "float", "timestamp", "value"):
        AsTyped.add_constructor(f"tag:yaml.org,2002:{kind}", AsTyped.construct_yaml_str)
    try:
        return yaml.load(read_whole(path), AsTyped)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path.name} line {line} is not valid YAML: {error.problem}.") from error


def _row(record: object, place: str) -> Row:
    if not isinstance(record, dict):
        raise InputError(f"{place} is {quoted(record)}, not an object with named columns.")
    return Row(record, place)


def _records(document: Any, where: str) -> Iterable[object]:
    """The rows of a list, of a list inside an object, or of a layout that pandas writes."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if (records := promptfoo.records_in(document, where)) is not None:
        return records
    if document.keys() - {"index"} == {"columns", "data"}:
        return (dict(zip(document["columns"], cells, strict=True)) for cells in document["data"])
    parts = list(document.values())
    lists = [
        name
        for name, part in document.items()
        if isinstance(part, list) and part and all(isinstance(each, dict) for each in part)
    ]
    is_a_row = any(plain_name(name) in names_for("output") for name in document.keys() - lists)
    if not is_a_row:
        if len(lists) > 1:
            raise InputError(f"{where} holds several lists of rows, {listed(lists)}; keep one.")
        if lists:
            return list(document[lists[0]])
    if all(isinstance(part, list) for part in parts) and all_equal(map(len, parts)):
        return (dict(zip(document, cells, strict=True)) for cells in zip(*parts, strict=True))
    if all(isinstance(part, dict) for part in parts) and all_equal(map(set, parts)):
        if all(key.isdecimal() for key in parts[0]):
            return ({name: part[key] for name, part in document.items()} for key in parts[0])
        return ({"id": key} | part for key, part in document.items())
    return [document]
