"""Creating a criterion from a rubric and people's labels."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.errors import InputError
from rubric_opt.core.item import Item
from rubric_opt.core.record import first_problem
from rubric_opt.data.cells import as_text, is_blank, quoted
from rubric_opt.data.columns import label_columns, listed, names_for, plain_name
from rubric_opt.data.files import write_atomically
from rubric_opt.data.label_words import label_word, pass_then_fail, yes_or_no
from rubric_opt.data.labels import LabelSet, Sheet, labels_in, read_sheets
from rubric_opt.data.normalised import as_jsonl
from rubric_opt.data.rows import Source
from rubric_opt.data.splits import assign_splits, require_enough
from rubric_opt.releases.workspace import Workspace, read_rubric

STARTERS = Path(__file__).with_name("starters")
_LOOKS_LIKE_A_PATH = re.compile(
    r"[a-z0-9_./\\~:-]+|(\.{0,2}/|~/|[a-z]:\\).*|.*\.(md|markdown|txt|rst|docx?|pdf)", re.IGNORECASE
)


@dataclass(frozen=True)
class Created:
    """A new criterion, and what was understood of its labels."""

    criterion: Criterion
    files: list[Path]
    dataset: Path
    """Where its labels are, or are to be put."""
    labels: LabelSet | None = None
    rows: int = 0
    other_columns: list[str] = field(default_factory=list)
    """Kept in the copy, and never shown to the judge."""
    not_ready: str | None = None
    """Why `tune` would refuse these labels."""

    @property
    def label_counts(self) -> dict[str, int]:
        """How many items have each label, best first."""
        items = self.labels.items if self.labels else []
        targets = sorted((item.target for item in items), reverse=True)
        return dict(Counter(map(self.criterion.label_name, targets)))

    @property
    def sample(self) -> Item | None:
        """An item to check the columns by: one with a rationale, if there is any."""
        items = self.labels.items if self.labels else []
        return max(items, key=lambda item: bool(item.rationales), default=None)


def init(
    criterion: str,
    *,
    data: Source | None = None,
    rubric: str | Path | None = None,
    template: str | None = None,
    labels: Sequence[str] | None = None,
    fields: Sequence[str] | None = None,
    scale: tuple[int, int] | None = None,
    columns: Mapping[str, str] | None = None,
    workspace: str | Path = ".",
    **models: Any,
) -> Created:
    """Write a criterion's settings and rubric, and a copy of its labels. Overwrites nothing.

    `rubric` is the text or a file. `labels` names pass, then fail. `columns` maps our names to
    the data's. A `template` supplies whatever is not given, and makes `data` optional.
    """
    home = Workspace(workspace)
    folder, dataset = home.program_dir(criterion), home.dataset(criterion)
    if (folder / "criterion.toml").exists():
        raise InputError(
            f"{folder} already holds a criterion; edit it, or choose another name. To start "
            f"again, move that folder and datasets/{criterion}.* away."
        )
    if template is None and (data is None or rubric is None):
        raise InputError(f"Give both --data and --rubric, or a --template: {_starter_names()}.")
    settings, text = _starter(template) if template is not None else ({}, "")
    text = text if rubric is None else _rubric_text(rubric, home.root)
    settings |= _shown(fields, columns or {})
    if labels is not None or scale is not None:
        settings = {k: v for k, v in settings.items() if k not in ("labels", "scale")}
        settings |= _answers(labels, scale)
    new = _validated(settings | {"name": criterion, "models": models})

    contents = {folder / "rubric.md": f"{text}\n"}
    found: dict[str, Any] = {}
    if data is not None:
        sheets = read_sheets(data, new, root=home.root)
        _require_mapped_columns(sheets, new)
        if not settings.keys() & {"labels", "scale"}:
            new = _with_own_label_names(new, sheets)
        found = _understood(sheets, new, home.splits(criterion))
        if not (isinstance(data, str | os.PathLike) and (home.root / data).resolve() == dataset):
            contents[dataset] = as_jsonl(sheets, new)
            new = _for_the_copy(new)
    stored = new.model_dump(exclude={"name"}, exclude_defaults=True)
    # Last, because this file is what makes the criterion exist.
    contents[folder / "criterion.toml"] = tomli_w.dumps({"format": new.format} | stored)
    return Created(new, _write_new(contents), dataset, **found)


def _starter_names() -> str:
    return ", ".join(sorted(path.parent.name for path in STARTERS.glob("*/criterion.toml")))


def _starter(template: str) -> tuple[dict[str, Any], str]:
    folder = STARTERS / plain_name(template)
    if not (folder / "criterion.toml").is_file():
        raise InputError(f"There is no template {template!r}; there are: {_starter_names()}.")
    settings = tomllib.loads((folder / "criterion.toml").read_text(encoding="utf-8"))
    return settings, read_rubric(folder / "rubric.md").text


def _rubric_text(rubric: str | Path, root: Path) -> str:
    # Unlike Path's, these two take any text, however long, without raising.
    path = root / os.path.expanduser(rubric)  # noqa: PTH111
    if os.path.isfile(path):  # noqa: PTH113
        return read_rubric(path).text
    if isinstance(rubric, Path) or _LOOKS_LIKE_A_PATH.fullmatch(rubric.strip()):
        raise InputError(
            f"There is no rubric file {quoted(rubric)}. If that is the rubric itself, write it "
            "as a sentence, or put it in a file."
        )
    if is_blank(rubric):
        raise InputError("The rubric is empty; say in a sentence what passes and what fails.")
    return as_text(rubric).strip()


def _shown(fields: Sequence[str] | None, columns: Mapping[str, str]) -> dict[str, Any]:
    """The settings for these fields, which may be given as the data's own column names."""
    mapping = {plain_name(ours): theirs for ours, theirs in columns.items()}
    if fields is None:
        return {"columns": mapping}
    names = [plain_name(name) for name in fields]
    for ours in ("input", "output") if "output" not in names else ():
        meant = [plain_name(mapping[ours])] if ours in mapping else names_for(ours)
        if len(matches := [name for name in names if name in meant]) == 1 and ours not in names:
            names[names.index(matches[0])] = ours
            mapping.setdefault(ours, matches[0])
    if "output" not in names:
        raise InputError(
            "--fields must include output, the text to judge, as in --fields "
            "input,reference,output; say where it is with --column output=COLUMN."
        )
    return {"columns": mapping, "fields": names}


def _answers(labels: Sequence[str] | None, scale: tuple[int, int] | None) -> dict[str, Any]:
    if labels is not None and scale is not None:
        raise InputError("Give --labels for pass and fail, or --scale for grades, but not both.")
    if scale is not None:
        return {"scale": dict(zip(("low", "high"), scale, strict=False))}
    if labels is None or isinstance(labels, str) or len(labels) != 2:
        raise InputError("--labels takes two names, pass and then fail, as in specific,vague.")
    return {"labels": labels}


def _validated(settings: dict[str, Any]) -> Criterion:
    try:
        criterion = Criterion(**settings)
    except ValidationError as error:
        raise InputError(f"Cannot use {first_problem(error)}.") from error
    for ours in criterion.columns:
        if ours not in (known := label_columns(criterion)):
            raise InputError(
                f"--column takes OURS=THEIRS, and {ours!r} is none of ours: {listed(known)}. "
                "To show the judge another field, add it to --fields."
            )
    return criterion


def _require_mapped_columns(sheets: Sequence[Sheet], criterion: Criterion) -> None:
    # Elsewhere a missing column falls back to our name. Here it can only be a typing error.
    for ours, theirs in criterion.columns.items():
        used = {plain_name(sheet.columns.get(ours, "")) for sheet in sheets}
        if theirs and plain_name(theirs) not in used:
            raise InputError(
                f"{sheets[0].name} has no column {theirs!r} to use as the {ours}; "
                f"it has {listed(sheets[0].all_columns)}."
            )


def _with_own_label_names(criterion: Criterion, sheets: Sequence[Sheet]) -> Criterion:
    counts = Counter(
        word
        for sheet in sheets
        for row in sheet.rows
        if (word := label_word(row.values.get(sheet.columns["label"])))
    )
    if names := pass_then_fail(counts):
        return criterion.model_copy(update={"labels": names})
    unknown = [word for word in counts if yes_or_no(word) is None]
    # A stray word among usual ones is a slip, and reading the labels will name its row.
    if len(counts) == 2 and len(unknown) == 2:
        first, second = counts
        raise InputError(
            f"The labels are {quoted(first)} and {quoted(second)}; say which one passes, "
            "with --labels PASS,FAIL."
        )
    if len(counts) > 2 and all(re.fullmatch(r"-?\d{1,3}", word) for word in counts):
        grades = sorted(map(int, counts))
        if sum(counts[word] for word in unknown) > 1:
            raise InputError(
                f"The labels are numbers from {grades[0]} to {grades[-1]}; if they are grades, "
                f"give their scale, worst first, as in --scale {grades[0]}-{grades[-1]}."
            )
    return criterion


def _understood(sheets: Sequence[Sheet], criterion: Criterion, store: Path) -> dict[str, Any]:
    labels = labels_in(sheets, criterion)
    if not labels.items and not labels.ties:
        raise InputError(
            f"{sheets[0].name} has nothing under {labels.columns['label']!r}; fill in some "
            "labels, or name their column with --column label=COLUMN."
        )
    items = assign_splits(labels.items, store, save=False)
    not_ready = None
    try:
        require_enough(items, criterion)
    except InputError as error:
        not_ready = str(error)
    others = (c for sheet in sheets for c in sheet.all_columns if c not in sheet.columns.values())
    return {
        "labels": labels,
        "rows": sum(len(sheet.rows) for sheet in sheets),
        "other_columns": list(dict.fromkeys(others)),
        "not_ready": not_ready,
    }


def _for_the_copy(criterion: Criterion) -> Criterion:
    """Keeps the mapping for the user's later files, less what would misread the copy."""
    ours = label_columns(criterion)
    columns = {
        name: theirs
        for name, theirs in criterion.columns.items()
        if plain_name(theirs) == name or plain_name(theirs) not in ours
    }
    return criterion.model_copy(update={"columns": columns})


def _write_new(contents: Mapping[Path, str]) -> list[Path]:
    new = [path for path in contents if not path.exists()]
    for path in contents.keys() - new:
        there = path.read_text(encoding="utf-8-sig", errors="replace")
        if there.split() != contents[path].split():
            raise InputError(f"{path} already exists; move it, or choose another name.")
    for path in new:
        write_atomically(path, contents[path])
    return new
