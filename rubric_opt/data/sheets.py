"""Sheets for people to rate. Every cell is text, and reads back as it was written."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rubric_opt.core.errors import InputError
from rubric_opt.data.cells import as_text
from rubric_opt.data.files import staged, write_atomically

_EXCEL_CELL_CHARACTERS = 32_767
_EXCEL_ROWS = 1_048_576
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# What XML cannot hold, and an underscore that Excel would take for the start of an escape.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")

Table = list[list[str]]


def require_sheet_format(path: Path) -> None:
    """Refuse a path that `write_sheet` cannot write."""
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"A sheet is .xlsx or .csv, and {path.name} is neither.")


def write_sheet(
    path: str | Path,
    rows: Iterable[Mapping[str, object]],
    *,
    choices: Mapping[str, Sequence[str]],
    guidance: str,
) -> None:
    """Write the rows as xlsx or CSV, replacing the file in one step.

    In xlsx, each column in `choices` gets a drop-down and the guidance a tab of its own. Beside a
    CSV, the guidance goes to NAME.guidance.txt.
    """
    path, records = Path(path), list(rows)
    require_sheet_format(path)
    header = list(dict.fromkeys([*(column for row in records for column in row), *choices]))
    table = [header, *([as_text(row.get(column)) for column in header] for row in records)]
    with staged(path) as draft:
        if path.suffix.lower() == ".xlsx":
            _workbook(table, choices, guidance).save(draft)
            return
        # Without the byte order mark, Excel takes the file for a legacy encoding.
        with draft.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows(map(csv_cell, cells) for cells in table)
        allowed = [f"{column}: {', '.join(words)}" for column, words in choices.items()]
        write_atomically(path.with_suffix(".guidance.txt"), "\n".join([guidance, "", *allowed, ""]))


def csv_cell(value: object) -> object:
    """The value, behind an apostrophe if a spreadsheet would run it."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def from_csv_cell(cell: str) -> str:
    """The text without the apostrophe that exports, ours included, put before a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _workbook(table: Table, choices: Mapping[str, Sequence[str]], guidance: str) -> Any:
    from openpyxl import Workbook
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    if len(table) > _EXCEL_ROWS:
        raise InputError(f"Excel holds at most {_EXCEL_ROWS:,} rows; write a .csv sheet instead.")
    book = Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes = "Ratings", "A2"
    _fill(sheet, table)
    for cell in sheet[1]:
        cell.font = Font(bold=True)
    _fill(book.create_sheet("Guidance"), [[line] for line in as_text(guidance).splitlines()])
    # A list typed into the rule itself could hold no commas.
    lists = book.create_sheet("Choices")
    lists.sheet_state = "hidden"
    _fill(lists, [list(words) for words in choices.values()])
    for number, (column, words) in enumerate(choices.items(), 1):
        source = f"Choices!$A${number}:${get_column_letter(len(words))}${number}"
        rule = DataValidation("list", formula1=source, allow_blank=True, showErrorMessage=True)
        letter = get_column_letter(table[0].index(column) + 1)
        rule.add(f"{letter}2:{letter}{max(2, len(table))}")
        sheet.add_data_validation(rule)
    return book


def _fill(sheet: Any, table: Table) -> None:
    from openpyxl.styles import Alignment

    wrapped = Alignment(wrap_text=True, vertical="top")
    for row, cells in enumerate(table, 1):
        for column, text in enumerate(cells, 1):
            escaped = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
            if len(escaped.encode("utf-16-le")) // 2 > _EXCEL_CELL_CHARACTERS:
                raise InputError(
                    f"Row {row} holds a text of {len(text):,} characters, which Excel would cut; "
                    "write a .csv sheet instead."
                )
            cell = sheet.cell(row, column, escaped or None)
            if text:
                cell.data_type = "s"
            cell.number_format, cell.alignment = "@", wrapped
            size = sheet.column_dimensions[cell.column_letter]
            size.width = max(size.width, min(len(text) + 2, 70))
