"""Reading rows from any supported source."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from rubric_opt.core.errors import InputError
from rubric_opt.data import documents, tables
from rubric_opt.data.cells import Row
from rubric_opt.data.columns import header_names

__all__ = ["Row", "Source", "read_rows", "source_name"]

Source: TypeAlias = str | os.PathLike[str] | Iterable[Any]
"""A path or address; or a DataFrame, a Dataset, or a list of dicts, traces or paths."""


def read_rows(
    source: Source, *, root: Path = Path(), names: Collection[str] | None = None
) -> Iterator[Row]:
    """Stream a source's rows. A path starts at `root`; `names` help to find a table's header."""
    if not isinstance(source, str | os.PathLike):
        yield from documents.numbered(source, source_name(source))
        return
    path = root / source
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.suffix in (".csv", ".tsv"):
        yield from tables.read_delimited(path, names or header_names())
    else:
        yield from documents.read_json(path)


def source_name(source: Source) -> str:
    """What messages call the source."""
    if isinstance(source, str | os.PathLike):
        return str(source) if "://" in str(source) else Path(source).name or str(source)
    return f"the {type(source).__name__}"
