"""Pass rates and mean grades over a stream of verdicts.

These are closed forms, because importing scipy would take longer than many a whole job.
"""

import math
from dataclasses import dataclass

from rubric_opt.core.criterion import Scale
from rubric_opt.core.record import Record
from rubric_opt.core.scores import Scores
from rubric_opt.core.shares import Z_95, share_interval
from rubric_opt.core.verdict import Verdict


class Measured(Record):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(slots=True)
class Tally:
    """Running sums over verdicts. Errors are in `items` and in nothing else."""

    items: int = 0
    passed: int = 0
    failed: int = 0
    scores: float = 0
    squares: float = 0

    @property
    def decided(self) -> int:
        """Passes and fails."""
        return self.passed + self.failed

    def add(self, verdict: Verdict) -> None:
        """Count one more."""
        self.items += 1
        if verdict.score is not None:
            self.passed += bool(verdict)
            self.failed += not verdict
            self.scores += verdict.score
            self.squares += verdict.score**2

    def pass_rate(self) -> Measured | None:
        """The share that passed, with Wilson's interval."""
        if not (total := self.decided):
            return None
        return _within_bounds(self.passed / total, *share_interval(self.passed, total))

    def mean_grade(self, scale: Scale) -> Measured | None:
        """The mean grade. A made-up grade at each end keeps small samples from looking certain."""
        if not self.decided:
            return None
        mean, padded = self.scores / self.decided, self.decided + 2
        variance = (self.squares + 1 - (self.scores + 1) ** 2 / padded) / (padded - 1)
        reach = Z_95 * math.sqrt(variance / self.decided)
        shares = _within_bounds(mean, mean - reach, mean + reach).model_dump()
        return Measured(**{name: scale.to_grade(share) for name, share in shares.items()})

    def corrected_rate(self, holdout: Scores) -> Measured | None:
        """The share that people would pass, given the judge's errors on the holdout.

        The value is Rogan and Gladen's; the interval is Lang and Reiczigel's, which counts the
        holdout's own sampling error. None for a judge that is no better than chance.
        """
        recall, specificity = holdout.recall, holdout.specificity
        if not self.decided or recall is None or specificity is None or recall + specificity <= 1:
            return None
        value = (self.passed / self.decided + specificity - 1) / (recall + specificity - 1)
        seen, seen_variance = _padded(self.passed / self.decided, self.decided, Z_95**2)
        recall, recall_variance = _padded(recall, holdout.items - holdout.fails, 2)
        specificity, specificity_variance = _padded(specificity, holdout.fails, 2)
        if (skill := recall + specificity - 1) <= 0:
            return None
        rate = (seen + specificity - 1) / skill
        spread = seen_variance + rate**2 * recall_variance + (1 - rate) ** 2 * specificity_variance
        centre = rate + 2 * Z_95**2 * (rate * recall_variance - (1 - rate) * specificity_variance)
        reach = Z_95 * math.sqrt(spread) / skill
        return _within_bounds(value, centre - reach, centre + reach)


def _padded(share: float, total: int, extra: float) -> tuple[float, float]:
    """A share and its variance after adding made-up trials, half of them hits."""
    share = (share * total + extra / 2) / (total + extra)
    return share, share * (1 - share) / (total + extra)


def _within_bounds(value: float, low: float, high: float) -> Measured:
    value, low, high = (min(1.0, max(0.0, each)) for each in (value, low, high))
    return Measured(value=value, low=min(low, value), high=max(high, value))
