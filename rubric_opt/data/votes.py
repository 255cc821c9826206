"""From several raters' ratings to one label for each item."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from more_itertools import map_reduce, unique_everseen

from rubric_opt.core.errors import InputError
from rubric_opt.core.item import Item, Rating, Split
from rubric_opt.data.cells import quoted
from rubric_opt.data.groups import merge_linked, text_key


@dataclass(frozen=True, slots=True)
class Vote:
    """One labelled row."""

    id: str
    fields: dict[str, str]
    rating: Rating
    group: str
    split: Split | None
    place: str


def settle(votes: Sequence[Vote], *, graded: bool) -> tuple[list[Item], list[Item]]:
    """The items that have a majority (a median, if graded), and those that are tied."""
    by_id = map_reduce(votes, lambda vote: vote.id)
    keys = {item_id: _shared_text_key(own) for item_id, own in by_id.items()}
    # "group" sorts before "text", so a merged group keeps one of the user's names.
    groups = merge_linked(
        (f"group:{vote.group}", f"text:{keys[vote.id]}") for vote in votes if vote.group
    )
    items: list[Item] = []
    ties: list[Item] = []
    for item_id, own in by_id.items():
        text = f"text:{keys[item_id]}"
        item = _item(own, groups.get(text, text).removeprefix("group:"))
        (ties if item.target == 0.5 and not graded else items).append(item)
    return items, ties


def _shared_text_key(votes: Sequence[Vote]) -> str:
    key = text_key(votes[0].fields)
    for vote in votes[1:]:
        if vote.fields != votes[0].fields and text_key(vote.fields) != key:
            raise InputError(
                f"{votes[0].place} and {vote.place} share the id {quoted(vote.id)} but differ in "
                "their text. Give each output its own id; if the column names a group of "
                "outputs, call it `group`."
            )
    return key


def _item(votes: Sequence[Vote], group: str) -> Item:
    stated = list(unique_everseen((v for v in votes if v.split), key=lambda vote: vote.split))
    if len(stated) > 1:
        raise InputError(
            f"{stated[0].place} and {stated[1].place} are one item, but its split is both "
            f"{stated[0].split} and {stated[1].split}; choose one."
        )
    # A pasted row is no second vote, but equal ratings by unnamed raters may well be.
    distinct = unique_everseen(votes, key=lambda v: v.rating if v.rating.rater else id(v))
    ratings = tuple(vote.rating for vote in distinct)
    deciding = [rating for rating in ratings if not rating.model_labelled] or ratings
    target = statistics.median(rating.score for rating in deciding)
    reasons = (r.rationale for r in deciding if r.rationale and r.passed == (target >= 0.5))
    return Item(
        id=votes[0].id,
        fields=votes[0].fields,
        target=target,
        group=group,
        rationales=tuple(dict.fromkeys(reasons)),
        ratings=ratings,
        split=stated[0].split if stated else None,
    )
