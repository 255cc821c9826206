"""Whether a week's ratings show that the judge has slipped."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean, stdev
from typing import Literal

from rubric_opt.core.record import Record
from rubric_opt.core.run import Case
from rubric_opt.core.scores import Scores
from rubric_opt.core.shares import Z_95
from rubric_opt.core.verdict import Judged
from rubric_opt.monitoring.raters import (
    PANEL,
    RATES,
    WeightedMean,
    gaps,
    is_tied,
    panel_of,
    weighted_mean,
)

Scope = Literal["all", "new"]
Basis = Literal["raters", "sign_off_gap", "sign_off", "labels"]

# New items are a second look at the same week; at 2 they would nearly double the false alarms.
ERRORS_ALLOWED: dict[Scope, float] = {"all": 2, "new": 3}
MIN_GROUPS = 10
"""With fewer, a standard error is itself too noisy to alarm on."""
MAX_SCORE_SHIFT = 0.1


@dataclass(frozen=True)
class Standard:
    """What the judge is held to: for each rate, a value and that value's standard error."""

    basis: Basis
    levels: Mapping[str, tuple[float, float]]

    @classmethod
    def of_raters(cls, signed_gap: Mapping[str, float] | None = None) -> "Standard":
        """The raters' own level, or as far under it as the judge was when it was signed.

        A lead over the raters is not demanded again: on a small holdout it is often luck.
        """
        allowed = {name: min(0.0, (signed_gap or {}).get(name, 0.0)) for name in RATES}
        basis: Basis = "sign_off_gap" if any(allowed.values()) else "raters"
        return cls(basis, {name: (gap, 0.0) for name, gap in allowed.items()})

    @classmethod
    def of_scores(cls, basis: Basis, scores: Scores) -> "Standard":
        """Earlier figures. Wilson's lower end gives a perfect rate an error too."""
        rates = {name: rate for name, rate in scores.figures().items() if name in RATES}
        return cls(basis, {n: (r, (r - scores.intervals[n][0]) / Z_95) for n, r in rates.items()})

    @property
    def relative(self) -> bool:
        """Whether its values are gaps to the raters, rather than rates."""
        return self.basis in ("raters", "sign_off_gap")


class Reading(Record):
    """One rate on one part of the week, weighted back to the traffic that it was drawn from."""

    scope: Scope
    rate: str
    items: int
    judge: float
    """Against the majority's labels."""
    rater_mean: float | None
    band: float | None
    """The paper's lower bound, rater mean - 2 sd. It is shown, and never alarms."""
    gap: float | None
    """Judge minus rater, each against the other raters."""
    floor: float | None
    """The lowest `gap` allowed; without a panel, the lowest `judge`. None with too few items."""
    margin: float | None
    """How far above the floor it is."""

    @property
    def alarm(self) -> bool:
        """Whether it is under the floor."""
        return self.margin is not None and self.margin < 0


class ScoreShift(Record):
    """The mean score on the signed holdout, whose texts never change."""

    items: int
    signed: float
    now: float

    @property
    def alarm(self) -> bool:
        """Whether it moved enough to show that the model behind the name has changed."""
        return abs(self.now - self.signed) > MAX_SCORE_SHIFT + 1e-9


class DriftCheck(Record):
    """One week's result."""

    format: Literal[1] = 1
    criterion: str
    created_at: datetime
    source: str
    version: int | None
    signed: bool
    identity: str
    items: int
    errors: int
    basis: Basis
    readings: tuple[Reading, ...]
    reasoning_agreement: float | None
    score_shift: ScoreShift | None
    let_through: tuple[Case, ...]
    """What the raters failed and the judge passed, with their reasons."""
    notes: tuple[str, ...]

    @property
    def alarms(self) -> list[str]:
        """A sentence for each sign of drift."""
        found = [
            f"{one.rate.capitalize()} on {one.scope} items is below its floor."
            for one in self.readings
            if one.alarm
        ]
        if (shift := self.score_shift) and shift.alarm:
            found.append(
                f"The mean score on the signed holdout moved from {shift.signed:.2f} to "
                f"{shift.now:.2f}, so the model is not the one that was scored."
            )
        return found

    @property
    def drift(self) -> bool:
        """Whether anything alarmed."""
        return bool(self.alarms)


def read_week(
    judged: Sequence[Judged],
    standard: Standard,
    weights: Mapping[str, float],
    new: Collection[str] = (),
) -> list[Reading]:
    """Each rate on all items, then on the new ones. `weights` and `new` go by item id."""
    readings = _readings("all", judged, standard, weights)
    new_ones = [one for one in judged if one.item.id in new]
    if len(new_ones) < len(judged):
        readings += _readings("new", new_ones, standard, weights)
    return readings


def reasoning_agreement(judged: Sequence[Judged], weights: Mapping[str, float]) -> float | None:
    """The weighted share of explained fails that the judge failed for the same reason."""
    share = weighted_mean(
        (one.item.group, weights[one.item.id], one.correct and bool(one.same_reason))
        for one in judged
        if not one.item.passed and one.item.rationales
    )
    return share.value if share else None


def _readings(
    scope: Scope, judged: Sequence[Judged], standard: Standard, weights: Mapping[str, float]
) -> list[Reading]:
    readings, to_raters = [], gaps(judged, weights)
    for name, label in RATES.items():
        side = [one for one in judged if one.item.passed == label and not is_tied(one.item)]
        rate = weighted_mean((one.item.group, weights[one.item.id], one.correct) for one in side)
        if rate is None:
            continue
        gap, raters = to_raters.get(name), _rater_rates(side, weights)
        tested = gap if standard.relative else rate
        floor = _floor(tested, standard.levels.get(name), ERRORS_ALLOWED[scope])
        readings.append(
            Reading(
                scope=scope,
                rate=name,
                items=len(side),
                judge=rate.value,
                rater_mean=fmean(raters) if len(raters) >= PANEL else None,
                band=fmean(raters) - 2 * stdev(raters) if len(raters) >= PANEL else None,
                gap=gap.value if gap else None,
                floor=floor,
                margin=round(tested.value - floor, 9) if tested and floor is not None else None,
            )
        )
    return readings


def _floor(
    week: WeightedMean | None, level: tuple[float, float] | None, errors: float
) -> float | None:
    if week is None or level is None or week.groups < MIN_GROUPS:
        return None
    return level[0] - errors * math.hypot(week.error, level[1])


def _rater_rates(side: Sequence[Judged], weights: Mapping[str, float]) -> list[float]:
    """As the paper scores raters: against the majority that they voted in."""
    rows = defaultdict(list)
    for item in (one.item for one in side if len(panel_of(one.item)) >= PANEL):
        for rating in panel_of(item):
            rows[rating.rater].append((item.group, weights[item.id], rating.passed == item.passed))
    return [rate.value for rate in map(weighted_mean, rows.values()) if rate]
