"""Raters and the judge, each scored against the strict majority of the *other* raters.

Scoring a rater against a majority that they voted in would flatter them.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from rubric_opt.core.item import Item, Rating
from rubric_opt.core.verdict import Judged

PANEL = 3
"""The fewest raters that the judge can be held to."""
RATES = {"specificity": False, "recall": True}
"""Each rate, and the label that it is measured on."""


@dataclass(frozen=True)
class WeightedMean:
    """A weighted mean, its standard error, and how many independent groups it rests on."""

    value: float
    error: float
    groups: int


def weighted_mean(observations: Iterable[tuple[str, float, float]]) -> WeightedMean | None:
    """From (group, weight, value) rows, with the error clustered by group; None for no rows."""
    totals: dict[str, float] = defaultdict(float)
    weights: dict[str, float] = defaultdict(float)
    for group, weight, value in observations:
        totals[group] += weight * value
        weights[group] += weight
    if not (groups := len(weights)):
        return None
    whole = math.fsum(weights.values())
    mean = math.fsum(totals.values()) / whole
    spread = math.hypot(*(totals[group] - mean * weights[group] for group in weights))
    return WeightedMean(mean, spread / whole * math.sqrt(groups / max(groups - 1, 1)), groups)


def panel_of(item: Item) -> Sequence[Rating]:
    """The ratings that decide its label: people's, if any. An unnamed rater is a position."""
    ratings = [rating for rating in item.ratings if not rating.model_labelled] or item.ratings
    return [
        rating if rating.rater else replace(rating, rater=f"unnamed-{position}")
        for position, rating in enumerate(ratings, 1)
    ]


def is_tied(item: Item) -> bool:
    """Whether as many raters pass it as fail it."""
    return bool(item.ratings) and _lead(panel_of(item)) == 0


def against_the_rest(item: Item) -> Iterator[tuple[Rating, bool]]:
    """Each rating with the label that the others give, where they have a strict majority."""
    ratings = panel_of(item)
    lead = _lead(ratings)
    for rating in ratings:
        if others_lead := lead - _lead([rating]):
            yield rating, others_lead > 0


def rater_agreement(items: Iterable[Item]) -> float | None:
    """One rater's balanced accuracy against the others; None without repeated ratings."""
    hits: dict[bool, list[bool]] = defaultdict(list)
    for item in items:
        for rating, label in against_the_rest(item):
            hits[label].append(rating.passed == label)
    return fmean(map(fmean, hits.values())) if len(hits) == 2 else None


def gaps(
    judged: Sequence[Judged], weights: Mapping[str, float] | None = None
) -> dict[str, WeightedMean]:
    """Judge minus rater in each rate that the items with a full panel can measure."""
    rows: dict[bool, list[tuple[str, float, float]]] = defaultdict(list)
    for one in judged:
        if len(panel_of(one.item)) >= PANEL:
            weight = weights[one.item.id] if weights else 1.0
            for rating, label in against_the_rest(one.item):
                lead = (one.verdict.passed == label) - (rating.passed == label)
                rows[label].append((one.item.group, weight, lead))
    return {name: gap for name, label in RATES.items() if (gap := weighted_mean(rows[label]))}


def rater_gap(judged: Sequence[Judged]) -> dict[str, float] | None:
    """Judge minus rater, in specificity and recall; None under 3 raters."""
    found = gaps(judged)
    return {name: gap.value for name, gap in found.items()} if len(found) == len(RATES) else None


def _lead(ratings: Iterable[Rating]) -> int:
    """Passes less fails."""
    return sum(1 if rating.passed else -1 for rating in ratings)
