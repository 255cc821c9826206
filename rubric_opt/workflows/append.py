"""Adding a week's ratings to a criterion's labels. No old row changes, and no old item moves."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.errors import InputError
from rubric_opt.core.item import Item
from rubric_opt.data.cells import as_json
from rubric_opt.data.files import locked, write_atomically
from rubric_opt.data.groups import text_key
from rubric_opt.data.labels import read_labels
from rubric_opt.data.splits import assign_splits
from rubric_opt.releases.workspace import Program, Workspace


@dataclass(frozen=True)
class Appended:
    """What was added, and where."""

    path: Path
    ratings: int


def label_file(workspace: Workspace, program: Program) -> Path:
    """The file that new ratings go to. Bundled labels are copied into the workspace first."""
    data = program.criterion.data
    path = workspace.dataset(program.criterion.name)
    if data and ("://" in data or Path(data).suffix.lower() != ".jsonl"):
        raise InputError(
            f"Ratings can be appended only to a .jsonl file, and the labels are in {data}. Add "
            f"the rows there yourself, or save it as {path} and remove `data` from criterion.toml."
        )
    return workspace.path(data) if data else path


def append_ratings(workspace: Workspace, program: Program, week: Sequence[Item]) -> Appended:
    """Add the ratings that the labels lack, so that doing it twice changes nothing."""
    criterion, path = program.criterion, label_file(workspace, program)
    store = workspace.splits(criterion.name)
    with locked(path):
        source = path if path.exists() else workspace.root / program.data
        text = ""
        known: dict[str, Item] = {}
        columns: Mapping[str, str] = {}
        if source.is_file() and source.stat().st_size:
            old = read_labels(source, criterion)
            text = source.read_bytes().decode()
            assign_splits(old.items, store)
            known, columns = {item.id: item for item in [*old.items, *old.ties]}, old.columns
        rows = [
            as_json({columns.get(name, name): value for name, value in row.items()})
            for item in week
            for row in _new_rows(item, known, criterion)
        ]
        if rows:
            start = text if not text or text.endswith("\n") else f"{text}\n"
            combined = start + "".join(f"{row}\n" for row in rows)
            items = _read_back(combined, path.name, criterion)
            assign_splits(items, store, save=False)
            write_atomically(path, combined)
            assign_splits(items, store)
    return Appended(path, len(rows))


def _new_rows(
    item: Item, known: Mapping[str, Item], criterion: Criterion
) -> Iterator[dict[str, object]]:
    own_id, key = item.id, text_key(item.fields)
    if own_id in known and text_key(known[own_id].fields) != key:
        own_id = f"{own_id}#{key[:8]}"  # Many logs number their rows afresh each week.
    heard = {rating.rater for rating in known[own_id].ratings} if own_id in known else set()
    for rating in item.ratings:
        if rating.rater not in heard:
            optional = {
                "rationale": rating.rationale,
                "rater": rating.rater,
                "group": None if item.group.startswith("text:") else item.group,
                "model_labelled": rating.model_labelled,
            }
            row = {"id": own_id, **item.fields, "label": criterion.label_name(rating.score)}
            yield row | {name: value for name, value in optional.items() if value}


def _read_back(text: str, name: str, criterion: Criterion) -> list[Item]:
    """A file that `tune` could not read must never take the place of one that it could."""
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, name)
        write_atomically(draft, text)
        return read_labels(draft, criterion).items
