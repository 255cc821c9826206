"""Writing verdict rows as JSONL, CSV or Parquet, a few at a time."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from more_itertools import chunked

from rubric_opt.core.errors import InputError
from rubric_opt.data.cells import as_json, is_blank
from rubric_opt.data.columns import plain_name
from rubric_opt.data.files import staged
from rubric_opt.data.label_words import yes_or_no
from rubric_opt.data.rows import read_rows
from rubric_opt.data.sheets import csv_cell

Rows = Iterable[Mapping[str, object]]

_PARQUET_BATCH_ROWS = 4096
_PARQUET_TYPES = {
    **dict.fromkeys(["pass", "signed", "best", "model_labelled"], "bool"),
    **dict.fromkeys(["score", "grade"], "double"),
    **dict.fromkeys(["version", "format"], "int64"),
}


def require_result_format(path: Path) -> None:
    """Refuse a path that `write_rows` cannot write."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path.name}; end its name in .jsonl, .csv or .parquet.")


def protect_ratings(path: Path) -> None:
    """Refuse to replace a file in which a person has given a label."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write.")
    rated = False
    # A file that is absent or that we cannot read is no sheet of ours.
    with suppress(InputError):
        rated = any(
            plain_name(column) == "label"
            and not is_blank(value)
            and not yes_or_no(row.values.get("model_labelled"))
            for row in read_rows(path)
            for column, value in row.values.items()
        )
    if rated:
        raise InputError(f"{path} holds people's labels; move it, or write somewhere else.")


def write_rows(path: Path, columns: Sequence[str], rows: Rows) -> None:
    """Replace the file in one step. A table has these columns; JSONL has each row's own."""
    with staged(path) as draft:
        _WRITERS[path.suffix.lower()](draft, columns, rows)


def _write_jsonl(path: Path, _: Sequence[str], rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{as_json(row)}\n" for row in rows)


def _write_csv(path: Path, columns: Sequence[str], rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(csv_cell, columns))
        writer.writerows([csv_cell(_flat(row.get(name))) for name in columns] for row in rows)


def _write_parquet(path: Path, columns: Sequence[str], rows: Rows) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    schema = pa.schema([(name, _PARQUET_TYPES.get(name, "string")) for name in columns])
    with ParquetWriter(path, schema) as writer:
        for batch in chunked(rows, _PARQUET_BATCH_ROWS):
            table = {name: [_flat(row.get(name)) for row in batch] for name in columns}
            writer.write_table(pa.table(table, schema))


def _flat(value: object) -> object:
    return as_json(value) if isinstance(value, list) else value


_WRITERS = {".jsonl": _write_jsonl, ".csv": _write_csv, ".parquet": _write_parquet}
