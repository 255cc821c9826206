"""Reading rows from any supported source."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from rubric_opt.core.errors import InputError
from rubric_opt.data import documents, frames, promptfoo, tables, traces
from rubric_opt.data.cells import Row, tidied
from rubric_opt.data.columns import header_names

__all__ = ["Row", "Source", "read_rows", "source_name"]

Source: TypeAlias = str | os.PathLike[str] | Iterable[Any]
"""A path or address; or a DataFrame, a Dataset, or a list of dicts, traces or paths."""


def read_rows(
    source: Source, *, root: Path = Path(), names: Collection[str] | None = None
) -> Iterator[Row]:
    """Stream a source's rows. A path starts at `root`; `names` help to find a table's header."""
    where, folder = source_name(source), root
    try:
        if isinstance(source, str) and "://" in source:
            rows = _read_address(source)
        elif isinstance(source, str | os.PathLike):
            path = root / Path(source).expanduser()
            rows, folder = _read_path(path, names or header_names()), path.parent
        else:
            rows = frames.read_object(source, where)
        for row in rows:
            yield _flattened(row, folder)
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"{where} is not UTF-8 text; save it again in that encoding (Excel calls it "
            "CSV UTF-8), or as xlsx."
        ) from error
    except Exception as error:
        # The parsers of zip, XML, YAML and Arrow share no base class for a damaged file.
        cause = tidied(f"{type(error).__name__}: {error}")[:300]
        raise InputError(f"Cannot read {where} ({cause}); check it, or export it again.") from error


def source_name(source: Source) -> str:
    """What messages call the source."""
    if isinstance(source, str | os.PathLike):
        return str(source) if "://" in str(source) else Path(source).name or str(source)
    return f"the {type(source).__name__}"


def _flattened(row: Row, folder: Path) -> Row:
    try:
        return traces.flattened(promptfoo.flattened(row, folder))
    except (AttributeError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(
            f"{row.place} looks like a record of promptfoo's or MLflow's, but a part of it is "
            f"missing or changed ({error}); export it again."
        ) from error


def _read_address(address: str) -> Iterator[Row]:
    scheme, _, rest = address.partition("://")
    if scheme == "hf":
        return frames.read_hub(address)
    if scheme == "mlflow":
        return documents.numbered(traces.search(rest), address)
    raise InputError(
        f"Cannot read {scheme}:// addresses; download the file, or give hf://OWNER/NAME or "
        "mlflow://EXPERIMENT."
    )


def _read_path(path: Path, names: Collection[str]) -> Iterator[Row]:
    part = None
    if not path.exists() and (match := re.fullmatch(r"(.+?):(.+)", path.name)):
        whole = path.with_name(match[1])
        if whole.is_dir() or whole.suffix.lower() in (".xlsx", ".xlsm"):
            path, part = whole, match[2]
    if path.is_dir():
        return frames.read_saved_dataset(path, part)
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    match path.suffix.lower():
        case ".jsonl" | ".ndjson" | ".json" | ".log":
            return documents.read_json(path)
        case ".csv" | ".tsv" | ".txt":
            return tables.read_delimited(path, names)
        case ".xlsx" | ".xlsm":
            return tables.read_workbook(path, names, part)
        case ".parquet":
            return frames.read_parquet(path)
        case ".yaml" | ".yml":
            return documents.read_yaml(path)
    raise InputError(
        f"Cannot tell the format of {path.name}; save it as .csv, .tsv, .xlsx, .json, .jsonl, "
        ".parquet or .yaml."
    )
