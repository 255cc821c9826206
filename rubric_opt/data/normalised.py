"""Label rows under our own column names."""

from collections.abc import Iterable, Iterator

from rubric_opt.core.criterion import Criterion
from rubric_opt.data.cells import Row, as_json, as_text, as_word, is_blank
from rubric_opt.data.columns import label_columns, names_for, plain_name
from rubric_opt.data.label_words import label_score, yes_or_no
from rubric_opt.data.labels import Sheet


def as_jsonl(sheets: Iterable[Sheet], criterion: Criterion) -> str:
    """Every row, labelled or not and with all of its columns, as a file of the same items."""
    return "".join(f"{as_json(row)}\n" for sheet in sheets for row in _rows(sheet, criterion))


def _rows(sheet: Sheet, criterion: Criterion) -> Iterator[dict[str, object]]:
    # Another column by one of these names would be mistaken for ours when the copy is read.
    reserved = {plain_name(name) for pair in sheet.columns.items() for name in pair}
    for ours in label_columns(criterion):
        reserved.update(() if ours in sheet.columns else names_for(ours))
    others: dict[str, str] = {}
    for column in (columns := sheet.all_columns):
        if column not in sheet.columns.values():
            name = column
            while plain_name(name) in reserved or (name != column and name in columns):
                name = f"original_{name}"
            others[column] = name

    for row in sheet.rows:
        values = {ours: _value(ours, row, sheet, criterion) for ours in sheet.columns}
        if sheet.rater and not values.get("rater"):
            values["rater"] = sheet.rater
        yield values | {
            others[column]: None if isinstance(value, float) and is_blank(value) else value
            for column, value in row.values.items()
            if column in others
        }


def _value(ours: str, row: Row, sheet: Sheet, criterion: Criterion) -> object:
    value = row.values.get(sheet.columns[ours])
    if ours in criterion.fields:
        return as_text(value)
    if is_blank(value):
        return None
    if ours == "model_labelled":
        return bool(yes_or_no(value))
    if ours != "label":
        return as_word(value)
    score = label_score(value, criterion, row.place)
    if not criterion.scale:
        return criterion.label_name(score)
    grade = round(criterion.scale.to_grade(score), 12)
    return int(grade) if grade.is_integer() else grade
