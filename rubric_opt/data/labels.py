"""From rows to the outputs to judge and the items to learn from."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from more_itertools import spy

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.errors import InputError
from rubric_opt.core.item import Item, Rating, Split
from rubric_opt.core.record import digest
from rubric_opt.core.wording import counted
from rubric_opt.data.cells import Row, as_text, as_word, is_blank, quoted
from rubric_opt.data.columns import (
    RATING_COLUMNS,
    header_names,
    label_columns,
    listed,
    recognise,
    require,
)
from rubric_opt.data.label_words import label_score, yes_or_no
from rubric_opt.data.limits import MAX_ITEM_CHARACTERS, MAX_LABEL_ROWS
from rubric_opt.data.rows import Source, read_rows, source_name
from rubric_opt.data.traces import one_row_per_rating
from rubric_opt.data.votes import Vote, settle

_SPLIT_NAMES: dict[str, Split | None] = {
    "train": "train",
    "training": "train",
    "validation": "validation",
    "valid": "validation",
    "val": "validation",
    "dev": "validation",
    "holdout": "holdout",
    "test": "holdout",
    "golden": None,  # promptfoo's word for everything outside its holdout.
    "": None,
}


@dataclass(frozen=True, slots=True)
class Output:
    """One row to judge."""

    id: str
    """The row's own, else a hash of its judged text."""
    fields: dict[str, str]
    row: dict[str, object]


@dataclass(frozen=True, slots=True)
class Sheet:
    """The rows of one label source, and which column holds what."""

    name: str
    rows: list[Row]
    columns: dict[str, str]
    rater: str | None = None
    """Who rated the rows that name nobody."""

    @property
    def all_columns(self) -> list[str]:
        """Every column, understood or not."""
        return list(_columns_of(self.rows))


@dataclass(frozen=True, slots=True)
class LabelSet:
    """What a label source says."""

    items: list[Item]
    ties: list[Item]
    """Items whose raters split evenly. They are set aside, and their target is 0.5."""
    unlabelled: int
    columns: dict[str, str]
    """For each of our names, the column that held it."""
    notes: list[str]


def read_outputs(source: Source, criterion: Criterion, *, root: Path = Path()) -> Iterator[Output]:
    """Stream the rows to judge, labelled or not."""
    where, wanted = source_name(source), [*criterion.fields, "id"]
    head, rows = spy(read_rows(source, root=root, names=header_names(criterion)), 100)
    if not head:
        return
    seen = _columns_of(head)
    columns = recognise(seen, criterion, wanted, where)
    require(columns, criterion.fields, seen, where)
    for row in rows:
        # JSON rows may bring an optional column at any point.
        if len(columns) < len(wanted) and not row.values.keys() <= seen.keys():
            columns = recognise(row.values, criterion, wanted, where) | columns
            seen = dict.fromkeys(row.values)
        yield _output(row, columns, criterion)


def read_labels(source: Source, criterion: Criterion, *, root: Path = Path()) -> LabelSet:
    """The items of a label source, or of a list of paths with one rater's sheet each."""
    return labels_in(read_sheets(source, criterion, root=root), criterion)


def read_sheets(source: Source, criterion: Criterion, *, root: Path = Path()) -> list[Sheet]:
    """The rows and columns of a label source, before any label is interpreted."""
    given = source if isinstance(source, list | tuple) else ()
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        return [_sheet(source, criterion, root, rater=None)]
    paths = list(dict.fromkeys(given))
    stems = [Path(path).stem for path in paths]
    raters = stems if len(set(stems)) == len(paths) else map(str, paths)
    return [
        _sheet(path, criterion, root, rater if len(paths) > 1 else None)
        for path, rater in zip(paths, raters, strict=True)
    ]


def labels_in(sheets: Sequence[Sheet], criterion: Criterion) -> LabelSet:
    """The items that the sheets' ratings add up to."""
    votes: list[Vote] = []
    unlabelled: list[str] = []
    for sheet in sheets:
        for row in sheet.rows:
            if is_blank(row.values.get(sheet.columns["label"])):
                unlabelled.append(row.place)
            else:
                votes.append(_vote(row, sheet, criterion))
    items, ties = settle(votes, graded=criterion.scale is not None)
    repeats = len(votes) - sum(len(item.ratings) for item in [*items, *ties])
    empty = [item.id for item in items if is_blank(item.fields.get("output", "-"))]
    notes = []
    if unlabelled:
        notes.append(
            f"Skipped {counted(len(unlabelled), 'row')} with no label, from {unlabelled[0]}."
        )
    if repeats:
        notes.append(f"Skipped {counted(repeats, 'row')} repeating the same rater's rating.")
    if ties:
        tied = listed(item.id for item in ties)
        notes.append(f"Set aside {counted(len(ties), 'item')} whose raters split evenly: {tied}.")
    if empty:
        notes.append(f"Kept {counted(len(empty), 'item')} with an empty output: {listed(empty)}.")
    columns = {ours: theirs for sheet in sheets for ours, theirs in sheet.columns.items()}
    return LabelSet(items, ties, len(unlabelled), columns, notes)


def _sheet(source: Source, criterion: Criterion, root: Path, rater: str | None) -> Sheet:
    where = source_name(source)
    stream = read_rows(source, root=root, names=header_names(criterion))
    rows = list(islice(stream, MAX_LABEL_ROWS + 1))
    if len(rows) > MAX_LABEL_ROWS:
        raise InputError(
            f"{where} has more than {MAX_LABEL_ROWS:,} rows, the limit for labels; "
            "a sample of a few thousand is plenty."
        )
    if not rows:
        raise InputError(f"{where} has no rows; it needs one for each labelled output.")
    rows = one_row_per_rating(rows, criterion, where)
    seen = _columns_of(rows)
    columns = recognise(seen, criterion, label_columns(criterion), where)
    require(columns, [*criterion.fields, "label"], seen, where)
    return Sheet(where, rows, columns, rater)


def _output(row: Row, columns: Mapping[str, str], criterion: Criterion) -> Output:
    if "output" in columns and columns["output"] not in row.values:
        raise InputError(
            f"{row.place} has no {columns['output']!r}, as other rows do; "
            f"it has {listed(row.values)}."
        )
    fields = {name: as_text(_cell(row, columns, name)) for name in criterion.fields}
    if (size := sum(map(len, fields.values()))) > MAX_ITEM_CHARACTERS:
        raise InputError(
            f"{row.place} has {size:,} characters to judge, over the limit of "
            f"{MAX_ITEM_CHARACTERS:,}; shorten or remove it."
        )
    return Output(as_word(_cell(row, columns, "id")) or digest(fields)[:16], fields, row.values)


def _vote(row: Row, sheet: Sheet, criterion: Criterion) -> Vote:
    output = _output(row, sheet.columns, criterion)
    words = {name: as_word(_cell(row, sheet.columns, name)) for name in RATING_COLUMNS}
    split = words["split"].casefold()
    if split not in _SPLIT_NAMES:
        raise InputError(
            f"{row.place} has the split {quoted(words['split'])}; use train, validation or "
            "holdout, or rename that column."
        )
    rating = Rating(
        score=label_score(words["label"], criterion, row.place),
        rationale=words["rationale"] or None,
        rater=words["rater"] or sheet.rater,
        model_labelled=bool(yes_or_no(words["model_labelled"])),
    )
    return Vote(output.id, output.fields, rating, words["group"], _SPLIT_NAMES[split], row.place)


def _columns_of(rows: Sequence[Row]) -> dict[str, None]:
    return dict.fromkeys(column for row in rows for column in row.values)


def _cell(row: Row, columns: Mapping[str, str], ours: str) -> object:
    return row.values.get(columns[ours]) if ours in columns else None
