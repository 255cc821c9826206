"""Drawing a review sample whose rates can be weighted back to the traffic."""

import heapq
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

Stratum = Literal["served", "revised", "dropped", "unjudged"]
SHARES: dict[Stratum, float] = {"served": 0.5, "revised": 0.2, "dropped": 0.3, "unjudged": 0.5}
"""Of the sample, whatever the week's traffic. What a stratum cannot fill goes to the others."""
NEW_WEIGHT = 3
"""A new item is this many times as likely to be drawn as an old one of its stratum."""

T = TypeVar("T")
K = TypeVar("K")


@dataclass(frozen=True, order=True)
class Cell:
    """Rows that have the same chance of being drawn."""

    stratum: Stratum
    new: bool


@dataclass(frozen=True)
class Drawn(Generic[T]):
    """A row of the sample."""

    row: T
    cell: Cell
    chance: float


def draw(
    rows: Iterable[tuple[Cell, T]], size: int, seed: int
) -> tuple[list[Drawn[T]], Counter[Cell]]:
    """The sample, shuffled, and how many rows each cell had. Memory does not grow with the rows."""
    lottery = random.Random(seed)
    counts: Counter[Cell] = Counter()
    best: dict[Cell, list[tuple[float, int, T]]] = defaultdict(list)
    for position, (cell, row) in enumerate(rows):
        counts[cell] += 1
        heapq.heappush(best[cell], (lottery.random(), position, row))
        if len(best[cell]) > size:
            heapq.heappop(best[cell])
    drawn = [
        Drawn(row, cell, places / counts[cell])
        for cell, places in _places(counts, size).items()
        for _, _, row in heapq.nlargest(places, best[cell])
    ]
    lottery.shuffle(drawn)  # Otherwise a row's position would give its verdict away.
    return drawn, counts


def _places(counts: Mapping[Cell, int], size: int) -> dict[Cell, int]:
    totals: Counter[Stratum] = Counter()
    for cell in sorted(counts):
        totals[cell.stratum] += counts[cell]
    places: dict[Cell, int] = {}
    for stratum, own in _apportion(size, {s: SHARES[s] for s in totals}, totals).items():
        cells = [cell for cell in sorted(counts) if cell.stratum == stratum]
        claims = {cell: counts[cell] * (NEW_WEIGHT if cell.new else 1) for cell in cells}
        places |= _apportion(own, claims, counts)
    return places


def _apportion(places: int, claims: Mapping[K, float], most: Mapping[K, int]) -> dict[K, int]:
    """In proportion to the claims, but first one each: no weight can stand for an empty cell."""
    given = dict.fromkeys(claims, 0)
    for _ in range(min(places, sum(most[key] for key in claims))):
        unfilled = (key for key in claims if given[key] < most[key])
        given[min(unfilled, key=lambda key: given[key] / claims[key])] += 1
    return given
