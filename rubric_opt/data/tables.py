"""CSV, TSV and xlsx: tables whose header has to be found."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from rubric_opt.core.errors import InputError
from rubric_opt.data.cells import Row, as_word, is_blank
from rubric_opt.data.columns import listed, plain_name
from rubric_opt.data.limits import MAX_LINE_CHARACTERS, read_lines
from rubric_opt.data.sheets import from_csv_cell
from rubric_opt.data.workbooks import sheets_of

_HEADER_WITHIN_ROWS = 50
Cells = Sequence[object]


def read_delimited(path: Path, names: Collection[str]) -> Iterator[Row]:
    """The rows of a text table, split at the separator that gives the most plausible header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    top = list(islice(read_lines(path), _HEADER_WITHIN_ROWS))
    separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    tables = {separator: list(csv.reader(top, delimiter=separator)) for separator in separators}
    separator = max(tables, key=lambda each: _find_header(tables[each], names)[0])
    if not tables[separator]:
        return
    start = _find_header(tables[separator], names)[1]
    # A space after each comma of the header is layout; anywhere else it is part of the text.
    spaced = {cell.startswith(" ") for cell in tables[separator][start][1:]} == {True}
    reader = csv.reader(read_lines(path), delimiter=separator, strict=True, skipinitialspace=spaced)
    yield from _rows(_unquoted(reader, path.name), start, path.name)


def read_workbook(path: Path, names: Collection[str], sheet_name: str | None) -> Iterator[Row]:
    """The rows of the named sheet, or of the one sheet that looks like a table of outputs."""
    sheets = sheets_of(path, sheet_name)
    headers = {title: _find_header(table, names) for title, table in sheets.items() if table}
    known = {title: header[0][0] for title, header in headers.items()}
    best = max(known.values(), default=0)
    candidates = [title for title in known if known[title] >= min(best, 2)]
    if len(candidates) > 1:
        raise InputError(
            f"{path.name} has several sheets with rows: {listed(candidates)}. "
            f"Name one, as in '{path.name}:{candidates[0]}'."
        )
    for title in candidates:
        where = path.name if len(sheets) == 1 and not sheet_name else f"{path.name}:{title}"
        yield from _rows(sheets[title], headers[title][1], where)


def _find_header(table: Sequence[Cells], names: Collection[str]) -> tuple[tuple[int, int], int]:
    """How plausible the best header is, and its index: most known names, else the first wide."""
    top = [
        {plain_name(as_word(cell)) for cell in cells if not is_blank(cell)}
        for cells in table[:_HEADER_WITHIN_ROWS]
    ]
    known = [sum(name in names for name in cells) for cells in top]
    if any(known):
        start = known.index(max(known))
    else:
        widths = Counter(len(cells) for cells in top if cells)
        usual = max(widths, key=lambda width: (widths[width], width), default=0)
        start = next((index for index, cells in enumerate(top) if len(cells) >= usual), 0)
    return ((known[start], len(top[start])) if top else (0, 0)), start


def _rows(table: Iterable[Cells], start: int, where: str) -> Iterator[Row]:
    numbered = islice(enumerate(table, 1), start, None)
    first = next(numbered, (0, ()))[1]
    header = [as_word(cell) for cell in first]
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{where} has two columns named {listed(repeated[:1])}; rename one.")
    unnamed = [index for index, name in enumerate(header) if not name]
    for number, cells in numbered:
        # Files joined end to end repeat their header.
        if all(map(is_blank, cells)) or (cells == first and len(header) > 1):
            continue
        if len(cells) != len(header):
            if not all(map(is_blank, cells[len(header) :])):
                raise InputError(
                    f"{where} row {number} has {len(cells)} cells but the header has "
                    f"{len(header)}; put double quotes around text that holds the separator."
                )
            cells = [*cells, *[""] * len(header)][: len(header)]
        values = dict(zip(header, cells, strict=True))
        if unnamed:
            del values[""]
            values |= {f"column_{i + 1}": cells[i] for i in unnamed if not is_blank(cells[i])}
        yield Row(values, f"{where} row {number}")


def _unquoted(reader: Iterable[list[str]], where: str) -> Iterator[list[str]]:
    rows_read = 0
    try:
        for cells in reader:
            rows_read += 1
            yield list(map(from_csv_cell, cells))
    except csv.Error as error:
        raise InputError(
            f"{where} row {rows_read + 1} has a stray or unclosed double quote ({error}); "
            "put quotes around the whole cell and double those inside it."
        ) from error
