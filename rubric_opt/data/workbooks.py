"""The cells of an xlsx file, as a person sees them."""

import warnings
import zipfile
from datetime import datetime, time
from pathlib import Path
from typing import Any

from rubric_opt.core.errors import InputError
from rubric_opt.data.columns import listed
from rubric_opt.data.limits import require_small_document


def sheets_of(path: Path, only: str | None) -> dict[str, list[list[object]]]:
    """The rows of each visible sheet, or of the one that is named."""
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path.name} is not an xlsx workbook, or has a password; save it again.")
    with zipfile.ZipFile(path) as archive:
        require_small_document(path, sum(member.file_size for member in archive.infolist()))
    book = _load(path, data_only=False)
    if only and only not in book.sheetnames:
        raise InputError(f"{path.name} has no sheet {only!r}; it has {listed(book.sheetnames)}.")
    sheets = [
        sheet
        for sheet in book.worksheets
        if (sheet.title == only if only else sheet.sheet_state == "visible")
    ]
    formulas = [cell for sheet in sheets for cell in _filled(sheet) if cell.data_type == "f"]
    results = _load(path, data_only=True) if formulas else {}
    for cell in formulas:
        result = results[cell.parent.title][cell.coordinate]
        # pandas saves text that starts with = as a formula with no result. That stays text.
        if result.value is not None or result.data_type != "n":
            cell.value = result.value
    return {sheet.title: _table(sheet) for sheet in sheets}


def _load(path: Path, *, data_only: bool) -> Any:
    from openpyxl import load_workbook

    # Its warnings are about styles and validation lists, which are not read.
    with warnings.catch_warnings(action="ignore"):
        return load_workbook(path, data_only=data_only)


def _filled(sheet: Any) -> list[Any]:
    # `iter_rows` would create every cell up to the last formatted one, often a million rows down.
    return [cell for cell in sheet._cells.values() if cell.value is not None]


def _table(sheet: Any) -> list[list[object]]:
    shown = {(cell.row, cell.column): _as_shown(cell) for cell in _filled(sheet)}
    rows, columns = {row for row, _ in shown}, sorted({column for _, column in shown})
    # A question merged down beside its answers belongs to each of them.
    for merged in sheet.merged_cells.ranges:
        for row in range(merged.min_row + 1, merged.max_row + 1):
            shown[row, merged.min_col] = shown.get((merged.min_row, merged.min_col), "")
    return [
        [shown.get((row, column), "") for column in columns] if row in rows else []
        for row in range(1, max(rows, default=0) + 1)
    ]


def _as_shown(cell: Any) -> object:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) is int and set(cell.number_format) == {"0"}:
        return f"{value:0{len(cell.number_format)}}"
    return value
