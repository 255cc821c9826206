"""Typed tables: Parquet, Hugging Face datasets, DataFrames and other objects in memory."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rubric_opt.core.errors import InputError
from rubric_opt.data.cells import Row
from rubric_opt.data.columns import listed
from rubric_opt.data.documents import numbered

_BATCH_ROWS = 256
_HUB_ADDRESS = re.compile(r"hf://(?:datasets/)?([^/:]+/[^/:]+)(?:/([^/:]+))?(?::(\w+))?")


def read_parquet(path: Path) -> Iterator[Row]:
    """The rows of a Parquet file, a batch in memory at a time."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
        about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
        records = (record for batch in batches for record in batch.to_pylist())
        features = about.get("info", {}).get("features", {})
        yield from numbered(_with_class_names(records, features), path.name)


def read_hub(address: str) -> Iterator[Row]:
    """The rows of `hf://OWNER/NAME[/CONFIG][:SPLIT]`; of every split, if none is named."""
    if not (match := _HUB_ADDRESS.fullmatch(address)):
        raise InputError(f"{address} is not of the form hf://OWNER/NAME[/CONFIG][:SPLIT].")
    from datasets import load_dataset

    return read_object(load_dataset(match[1], match[2], split=match[3]), address)


def read_saved_dataset(folder: Path, split: str | None) -> Iterator[Row]:
    """The rows of a folder written by `save_to_disk`; of every split, if none is named."""
    if not any((folder / name).is_file() for name in ("state.json", "dataset_dict.json")):
        raise InputError(f"{folder} is a folder but not a saved dataset; give a file in it.")
    from datasets import load_from_disk

    saved = load_from_disk(str(folder))
    splits = saved if isinstance(saved, Mapping) else {}
    if split and split not in splits:
        raise InputError(f"{folder.name} has no split {split!r}; it has {listed(splits)}.")
    return read_object({split: splits[split]} if split else saved, folder.name)


def read_object(source: Any, where: str) -> Iterator[Row]:
    """The rows of a DataFrame, a Dataset, a DatasetDict, or a list of dicts or traces."""
    if isinstance(source, Mapping) and all(hasattr(part, "features") for part in source.values()):
        for split, part in source.items():
            yield from read_object(part, f"{where}:{split}")
    elif hasattr(source, "itertuples"):
        yield from numbered(_frame_records(source, where), where)
    elif hasattr(source, "with_format"):
        features = source.features.to_dict() if source.features else {}
        yield from numbered(_with_class_names(source.with_format(None), features), where)
    elif isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
        yield from numbered((r.to_dict() if hasattr(r, "to_dict") else r for r in source), where)
    else:
        raise InputError(f"Cannot read {where}; give a path, DataFrame, Dataset or list of dicts.")


def _frame_records(frame: Any, where: str) -> Iterator[dict[str, object]]:
    if any(name and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"There are two columns named {repeated!r} in {where}; rename one.")
    for start in range(0, len(frame), _BATCH_ROWS):
        batch = frame.iloc[start : start + _BATCH_ROWS]
        yield from batch.astype(object).where(batch.notna(), None).to_dict("records")


def _with_class_names(
    records: Iterable[dict[str, Any]], features: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    # Class 0 may well be called "pass". Class -1 stands for no label.
    classes = {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
    for record in records:
        yield record | {column: names.get(record[column]) for column, names in classes.items()}
