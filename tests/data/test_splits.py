"""Splits are balanced, and nothing ever moves an item."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubric_opt.core.criterion import Scale, Task
from rubric_opt.core.errors import InputError
from rubric_opt.core.item import SPLITS, Item
from rubric_opt.data.files import write_atomically
from rubric_opt.data.splits import assign_splits, require_enough


def item(n, target=1.0, group=None, split=None):
    fields = {"input": f"question {n}", "output": f"answer {n}"}
    return Item(str(n), fields, target, group or f"alone-{n}", split=split)


def items(total, fails, start=0):
    return [item(start + n, float(n >= fails)) for n in range(total)]


def where(dealt):
    return {each.fields["output"].strip(): each.split for each in dealt}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "datasets" / "splits.json"


def test_each_label_is_dealt_30_30_40(store):
    counts = Counter((each.split, each.passed) for each in assign_splits(items(100, 20), store))
    assert [counts[split, False] for split in SPLITS] == [6, 6, 8]
    assert [counts[split, True] for split in SPLITS] == [24, 24, 32]


def test_each_grade_is_dealt_30_30_40(store):
    dealt = assign_splits([item(n, n % 5 / 4) for n in range(50)], store)
    assert Counter(each.target for each in dealt if each.split == "holdout") == dict.fromkeys(
        [0, 0.25, 0.5, 0.75, 1], 4
    )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 25)), max_size=60), st.integers(0, 60))
def test_groups_stay_whole_and_old_items_stay_put(tmp_path_factory, cells, known):
    store = tmp_path_factory.mktemp("splits") / "splits.json"
    everything = [item(n, float(label), f"g{group}") for n, (label, group) in enumerate(cells)]
    shuffled = random.Random(0).sample(everything[:known], len(everything[:known]))
    unsaved = where(assign_splits(shuffled, store, save=False))
    assert not store.exists()
    before = where(assign_splits(everything[:known], store))
    assert before == unsaved

    changed = [replace(each, id=f"new-{each.id}", target=1 - each.target) for each in everything]
    after = assign_splits(changed, store)
    assert before.items() <= where(after).items()
    assert len({(each.group, each.split) for each in after}) == len({e.group for e in after})


def test_rows_added_one_at_a_time_keep_the_shares(store):
    for total in range(1, 31):
        dealt = assign_splits(items(total, 0), store)
    assert Counter(each.split for each in dealt) == {"train": 9, "validation": 9, "holdout": 12}


def test_a_removed_item_returns_to_its_split(store):
    before = where(assign_splits(items(30, 10), store))
    assign_splits(items(30, 10, start=25), store)
    assert where(assign_splits(items(30, 20), store)) == before


@pytest.mark.parametrize(
    "change",
    [
        lambda fields: {"output": fields["output"]},
        lambda fields: fields | {"reference": "gold"},
        lambda fields: fields | {"output": fields["output"] + " \n"},
    ],
    ids=["fewer fields", "more fields", "spacing"],
)
def test_changing_what_the_judge_sees_moves_nothing(store, change):
    before = where(assign_splits(items(40, 10), store))
    changed = [replace(each, fields=change(each.fields)) for each in items(40, 25)]
    assert where(assign_splits(changed, store)) == before


def test_a_stated_split_wins_and_takes_its_group_along(store):
    for split in SPLITS:
        dealt = assign_splits([item(1, group="g", split=split), item(2, group="g")], store)
        assert [each.split for each in dealt] == [split, split]


def test_a_group_cannot_span_stated_splits(store):
    pair = [item(1, group="g", split="train"), item(2, group="g", split="holdout")]
    with pytest.raises(InputError, match="'1' is in train and '2' is in holdout"):
        assign_splits(pair, store)


def test_a_row_that_links_train_to_the_holdout_is_refused(store):
    assign_splits([item(1, split="train"), item(2, split="holdout")], store)
    saved = store.read_bytes()
    with pytest.raises(InputError, match="'1' is in train and '2' is in holdout since an earlier"):
        assign_splits([item(n, group="linked") for n in (1, 2, 3)], store)
    assert store.read_bytes() == saved


def test_the_store_holds_no_text_and_is_not_rewritten_when_unchanged(store):
    assign_splits(items(20, 5), store)
    before = store.stat()
    assign_splits(items(15, 5)[::-1], store)
    assert (store.stat().st_ino, store.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert "answer" not in store.read_text()


def test_runs_at_the_same_time_lose_no_assignment(store):
    batches = [items(10, 5, start=10 * n) for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        dealt = [each for part in pool.map(assign_splits, batches, [store] * 6) for each in part]
    assert where(assign_splits(items(60, 0), store)) == where(dealt)


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 2, "new": 1}', "newer format"), ("<<<<<<<", "is damaged")]
)
def test_an_unreadable_store_is_never_dealt_over(store, text, message):
    write_atomically(store, text)
    with pytest.raises(InputError, match=message):
        assign_splits(items(20, 5), store)
    assert store.read_text() == text


def test_the_fewest_labels_allowed_reach_every_split(store):
    dealt = assign_splits(items(20, 5), store)
    require_enough(dealt, Task())
    assert {each.split for each in dealt if not each.passed} == set(SPLITS)


@pytest.mark.parametrize(
    ("given_items", "task", "message"),
    [
        (items(19, 9), Task(), "19: 10 labelled pass and 9 labelled fail"),
        (items(40, 4), Task(labels=("safe", "risky")), "36 labelled safe and 4 labelled risky"),
        (items(40, 2), Task(scale=Scale(low=1, high=5)), "38 graded 3 or more and 2 graded under"),
        (
            items(20, 0) + [item(f"f{n}", 0.0, "one") for n in range(5)],
            Task(),
            "split has no item labelled fail",
        ),
    ],
)
def test_too_few_labels_are_refused_with_the_counts(store, given_items, task, message):
    with pytest.raises(InputError, match=message):
        require_enough(assign_splits(given_items, store), task)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(store):
    write_atomically(store, "old")
    with pytest.raises(UnicodeEncodeError):
        write_atomically(store, "half \ud83d")
    assert [path.read_text() for path in store.parent.iterdir()] == ["old"]
