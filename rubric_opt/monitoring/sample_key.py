"""A sample's key: what raters must not see, kept so that their ratings can be weighted back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.errors import InputError
from rubric_opt.core.record import Record, digest
from rubric_opt.data.cells import as_word, quoted
from rubric_opt.data.files import write_atomically
from rubric_opt.data.label_words import yes_or_no
from rubric_opt.data.labels import Sheet, read_outputs
from rubric_opt.monitoring.sampling import Stratum
from rubric_opt.releases.stored import read_record, to_json
from rubric_opt.releases.workspace import Workspace

SAMPLE_COLUMN = "sample"
_SAMPLE_ID = re.compile(r"sample-[0-9a-f]{10}")


class KeyRow(Record):
    """How one row came to be drawn."""

    stratum: Stratum
    new: bool
    chance: float = Field(gt=0, le=1)


class SampleKey(Record):
    """Each drawn row, by its id on the sheet."""

    format: Literal[1] = 1
    rows: dict[str, KeyRow]

    @property
    def id(self) -> str:
        """What the sheets call it."""
        return f"sample-{digest(self.model_dump())[:10]}"


@dataclass(frozen=True)
class Weighting:
    """By item id: how much traffic each rated item stands for, and which are new."""

    weights: dict[str, float]
    new: set[str]
    from_key: bool


def save_key(workspace: Workspace, key: SampleKey) -> Path:
    """Store it with the labels, where a check that runs from a clone will find it."""
    path = _key_file(workspace, key.id)
    write_atomically(path, to_json(key.model_dump()))
    return path


def weighting(workspace: Workspace, sheets: Sequence[Sheet], criterion: Criterion) -> Weighting:
    """From the keys that the sheets name. Other rows count once, and may have a `new` column."""
    keys: dict[str, SampleKey] = {}
    drawn: dict[str, KeyRow] = {}
    plain: dict[str, bool] = {}
    for sheet in sheets:
        outputs = read_outputs([row.values for row in sheet.rows], criterion)
        for row, own_id in zip(sheet.rows, (output.id for output in outputs), strict=True):
            if not _SAMPLE_ID.fullmatch(name := as_word(row.values.get(SAMPLE_COLUMN))):
                plain[own_id] = plain.get(own_id, False) or is_new(row.values)
                continue
            if name not in keys:
                keys[name] = _load_key(workspace, name)
            if own_id not in keys[name].rows:
                raise InputError(
                    f"{row.place} has the id {quoted(own_id)}, which {name} did not draw; "
                    "restore the id or remove the row."
                )
            drawn[own_id] = keys[name].rows[own_id]
    if drawn and (strays := plain.keys() - drawn.keys()):
        raise InputError(
            f"The item {quoted(min(strays))} belongs to no sample, as the others do, so it cannot "
            "be weighted; check it in a file of its own."
        )
    if drawn:
        weights = {own_id: 1 / row.chance for own_id, row in drawn.items()}
        return Weighting(weights, {own_id for own_id, row in drawn.items() if row.new}, True)
    return Weighting(dict.fromkeys(plain, 1.0), set(filter(plain.get, plain)), False)


def is_new(row: Mapping[str, object]) -> bool:
    """Whether its `new` column says yes."""
    return bool(yes_or_no(row.get("new")))


def _key_file(workspace: Workspace, name: str) -> Path:
    return workspace.root / "datasets" / "samples" / f"{name}.json"


def _load_key(workspace: Workspace, name: str) -> SampleKey:
    path = _key_file(workspace, name)
    if not path.is_file():
        raise InputError(
            f"The rates cannot be weighted back without {path}; copy it from the workspace in "
            "which `rubric-opt sample` ran."
        )
    return read_record(SampleKey, path)
