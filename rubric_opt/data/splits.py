"""Dealing items into train, validation and holdout, once and for good."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from more_itertools import map_reduce
from pydantic import Field, ValidationError

from rubric_opt.core.criterion import Task
from rubric_opt.core.errors import InputError
from rubric_opt.core.item import SPLITS, Item, Split
from rubric_opt.core.record import Record, digest, first_problem
from rubric_opt.data.cells import quoted, tidied
from rubric_opt.data.files import locked, write_atomically

SHARES: dict[Split, float] = {"train": 0.3, "validation": 0.3, "holdout": 0.4}
MIN_ITEMS = 20
MIN_PER_LABEL = 5


class _Store(Record):
    format: Literal[1] = 1
    assignments: dict[str, dict[str, Split]] = Field(default_factory=dict)
    """By the judged fields' names, then by the hashes of their texts; both joined by spaces."""


def assign_splits(items: Iterable[Item], store: Path, *, save: bool = True) -> list[Item]:
    """The items, each with a split: its own, else the stored one, else its group's, else new."""
    given = list(items)
    stored = _load(store)
    dealt = _deal(given, stored, store)
    if save and _remembering(dealt, stored) != stored:
        with locked(store):
            if (latest := _load(store)) != stored:
                dealt = _deal(given, latest, store)
            document = _remembering(dealt, latest).model_dump()
            write_atomically(store, json.dumps(document, indent=1, sort_keys=True) + "\n")
    return dealt


def require_enough(items: Sequence[Item], task: Task) -> None:
    """Refuse labels that are too few to tune on. A graded scale needs both of its halves."""
    if task.scale:
        middle = task.label_name(0.5)
        names = {True: f"graded {middle} or more", False: f"graded under {middle}"}
    else:
        names = {True: f"labelled {task.labels[0]}", False: f"labelled {task.labels[1]}"}
    counts = Counter(item.passed for item in items)
    if len(items) < MIN_ITEMS or min(counts[True], counts[False]) < MIN_PER_LABEL:
        raise InputError(
            f"Tuning needs at least {MIN_ITEMS} items, and {MIN_PER_LABEL} of each kind; there "
            f"are {len(items)}: {counts[True]} {names[True]} and {counts[False]} {names[False]}. "
            "Label more outputs."
        )
    present = {(item.split, item.passed) for item in items if item.split}
    for split in SPLITS if present else ():
        for passed, name in names.items():
            if (split, passed) not in present:
                groups = len({item.group for item in items if item.passed == passed})
                raise InputError(
                    f"The {split} split has no item {name} (in all there are {counts[passed]}, "
                    f"and a group shares a split; groups with one: {groups}). Label more such "
                    f"outputs in new groups, or set the `split` column of some to {split}."
                )


def _deal(items: Sequence[Item], stored: _Store, store: Path) -> list[Item]:
    groups = map_reduce(items, lambda item: item.group)
    chosen: dict[str, Split] = {}
    memory = _Memory(stored)
    for name, members in groups.items():
        if split := _stated(members) or memory.split_of(members, store):
            chosen[name] = split
    totals = Counter(map(_stratum, items))
    held = Counter((chosen[item.group], _stratum(item)) for item in items if item.group in chosen)
    # Large groups first, while there is room to balance them; then in the order of their hashes.
    for name in sorted(
        groups.keys() - chosen.keys(),
        key=lambda name: (-len(groups[name]), min(digest(_key(item)) for item in groups[name])),
    ):
        strata = Counter(map(_stratum, groups[name]))
        fullness = {
            split: sum(n * (held[split, s] + n / 2) / totals[s] for s, n in sorted(strata.items()))
            / share
            for split, share in SHARES.items()
        }
        chosen[name] = min(fullness, key=fullness.__getitem__)
        held.update({(chosen[name], stratum): n for stratum, n in strata.items()})
    return [replace(item, split=chosen[item.group]) for item in items]


def _stratum(item: Item) -> tuple[bool, int]:
    return item.passed, round(item.target * 4)


def _stated(members: Sequence[Item]) -> Split | None:
    stated = {item.split: item for item in members if item.split}
    if len(stated) > 1:
        raise InputError(f"{_spanning(stated)}; give them the same split.")
    return next(iter(stated), None)


def _spanning(examples: Mapping[Split, Item]) -> str:
    places = " and ".join(f"{quoted(item.id)} is in {split}" for split, item in examples.items())
    return f"Duplicates and items of one group must share a split, but {places}"


class _Memory:
    """Finds items in the store, even if it was written when the judge saw other fields."""

    def __init__(self, stored: _Store) -> None:
        self._assignments = stored.assignments
        self._indexes: dict[tuple[str, str], dict[tuple[str, ...], set[Split]]] = {}

    def split_of(self, members: Sequence[Item], store: Path) -> Split | None:
        """The split that a group's old members are in."""
        examples = {
            split: item
            for item in members
            if (split := self._assignments.get(_layout(item), {}).get(_key(item)))
        } or {split: item for item in members for split in self._under_other_fields(item)}
        if len(examples) > 1:
            # Moving either would put searched items in the holdout, or unseal part of it.
            raise InputError(
                f"{_spanning(examples)} since an earlier run, before a new row, group or choice "
                "of fields linked them. Undo that, or set their `split` column to train, or "
                f"delete {store} to deal all items afresh."
            )
        return next(iter(examples), None)

    def _under_other_fields(self, item: Item) -> Iterable[Split]:
        layouts = self._assignments.keys() - {_layout(item)}
        shared = {layout: item.fields.keys() & set(layout.split()) for layout in layouts}
        for layout in sorted(layouts, key=lambda layout: (-len(shared[layout]), layout)):
            names = sorted(shared[layout])
            key = tuple(_hash(item.fields[name]) for name in names)
            if names and (splits := self._index(layout, names).get(key)):
                return sorted(splits)
        return ()

    def _index(self, layout: str, names: list[str]) -> dict[tuple[str, ...], set[Split]]:
        view = layout, " ".join(names)
        if view not in self._indexes:
            index = self._indexes[view] = defaultdict(set)
            for key, split in self._assignments[layout].items():
                hashes = dict(zip(layout.split(), key.split(), strict=False))
                index[tuple(hashes.get(name, "") for name in names)].add(split)
        return self._indexes[view]


def _layout(item: Item) -> str:
    return " ".join(sorted(item.fields))


def _key(item: Item) -> str:
    return " ".join(_hash(item.fields[name]) for name in sorted(item.fields))


def _hash(text: str) -> str:
    return digest(tidied(text))[:12]


def _remembering(items: Iterable[Item], stored: _Store) -> _Store:
    assignments = {layout: dict(splits) for layout, splits in stored.assignments.items()}
    for item in items:
        if item.split:
            assignments.setdefault(_layout(item), {})[_key(item)] = item.split
    return _Store(assignments=assignments)


def _load(store: Path) -> _Store:
    try:
        return _Store.model_validate_json(store.read_bytes())
    except FileNotFoundError:
        return _Store()
    except ValidationError as error:
        if any(problem["loc"] == ("format",) for problem in error.errors()):
            raise InputError(f"{store} has a newer format; upgrade rubric-opt.") from error
        raise InputError(
            f"{store} is damaged ({first_problem(error)}); restore it, or delete it to deal "
            "all items afresh."
        ) from error
