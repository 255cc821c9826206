"""What a file's verdicts add up to."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from rubric_opt.core.record import Record
from rubric_opt.core.verdict import Verdict
from rubric_opt.core.wording import counted
from rubric_opt.serving.panel import NO_AGREEMENT
from rubric_opt.serving.rates import Measured, Tally
from rubric_opt.serving.tiers import Ruling, Tier, Tiers


class Rates(Record):
    """The verdicts on some items. The rates leave out those with no verdict."""

    items: int
    passed: int
    failed: int
    pass_rate: Measured | None
    mean_grade: Measured | None


class Segment(Rates):
    """The items that share a value of the `by` column."""

    segment: str


class TierSummary(Record):
    """What one tier decided, and what its replies cost, those from the cache included."""

    tier: Tier
    decided: int
    passed: int
    failed: int
    calls: int
    cost: float | None


class CriterionSummary(Rates):
    """One criterion over the whole file."""

    criterion: str
    version: int | None
    signed: bool
    errors: int
    undecided: int
    """Items on which a panel did not agree."""
    corrected_pass_rate: Measured | None
    correction: str
    """What the corrected rate assumes, or why there is none."""
    segments: list[Segment]
    """Worst first."""
    tiers: list[TierSummary]


class Totals:
    """Adds up one criterion's rulings as they arrive."""

    def __init__(self, tiers: Tiers) -> None:
        self._tiers, self._judge = tiers, tiers.judge
        self._all = Tally()
        self._by_tier: dict[Tier, Tally] = defaultdict(Tally)
        self._by_segment: dict[str, Tally] = defaultdict(Tally)
        self._undecided = 0
        self._first_error: str | None = None

    def add(self, ruling: Ruling, segment: str | None) -> None:
        """Count one more."""
        self._all.add(ruling.verdict)
        self._by_tier[ruling.tier].add(ruling.verdict)
        if segment is not None:
            self._by_segment[segment].add(ruling.verdict)
        if (ruling.verdict.error or "").startswith(NO_AGREEMENT):
            self._undecided += 1
        else:
            self._first_error = self._first_error or ruling.verdict.error

    def notes(self) -> list[str]:
        """What the figures leave unsaid."""
        name, notes = self._judge.spec.criterion, []
        if self._first_error:
            errors = counted(self._errors, "item")
            notes.append(f"{errors} got no verdict on {name!r}; in the first, {self._first_error}.")
        if (strong := self._tiers.strong) and "strong" in self._by_tier:
            notes.append(
                f"{strong.spec.endpoint.model} judged the hard rows of {name!r} at pass mark "
                f"{strong.spec.rubric.pass_mark:g}; nobody signed it off."
            )
        return notes

    def summary(self) -> CriterionSummary:
        """The figures so far."""
        segments = [Segment(segment=s, **self._rates(t)) for s, t in self._by_segment.items()]
        corrected, correction = self._corrected()
        used = self._by_tier.keys() | self._tiers.spent.keys()
        return CriterionSummary(
            criterion=self._judge.spec.criterion,
            version=self._judge.number,
            signed=self._judge.signed and not used & {"strong", "panel"},
            errors=self._errors,
            undecided=self._undecided,
            corrected_pass_rate=corrected,
            correction=correction,
            segments=sorted(segments, key=_worst_first),
            tiers=[self._tier(tier) for tier in get_args(Tier) if tier in used],
            **self._rates(self._all),
        )

    @property
    def _errors(self) -> int:
        return self._all.items - self._all.decided - self._undecided

    def _rates(self, tally: Tally) -> dict[str, Any]:
        scale = self._judge.spec.task.scale
        return {
            "items": tally.items,
            "passed": tally.passed,
            "failed": tally.failed,
            "pass_rate": tally.pass_rate(),
            "mean_grade": tally.mean_grade(scale) if scale else None,
        }

    def _tier(self, tier: Tier) -> TierSummary:
        tally, usage = self._by_tier.get(tier, Tally()), self._tiers.spent[tier].usage()
        return TierSummary(
            tier=tier,
            decided=tally.decided,
            passed=tally.passed,
            failed=tally.failed,
            calls=usage.calls,
            cost=usage.cost,
        )

    def _corrected(self) -> tuple[Measured | None, str]:
        version = self._judge.version
        if not (version and self._judge.signed):
            return None, "Not corrected: only a signed judge has a measured specificity and recall."
        if not self._all.decided:
            return None, "Not corrected: no item got a verdict."
        if set(self._by_tier) != {"judge"}:
            return None, "Not corrected: the judge was measured alone, without tiers or a panel."
        holdout = version.holdout
        if not (corrected := self._all.corrected_rate(holdout)):
            return None, "Not corrected: on its holdout the judge did no better than chance."
        labels = "model-labelled items" if version.model_labelled else "items"
        return corrected, (
            "The correction assumes that the judge errs on these rows as it did on the "
            f"{holdout.items} {labels} of its holdout: specificity {holdout.specificity:.2f}, "
            f"recall {holdout.recall:.2f}."
        )


def _worst_first(segment: Segment) -> tuple[float, int, str]:
    figure = segment.mean_grade or segment.pass_rate
    return figure.value if figure else math.inf, -segment.items, segment.segment


class Best(NamedTuple):
    """The best item of a group."""

    group: str
    id: str
    passed: bool
    """Whether even the best passes every criterion."""
    score: float
    """Its mean over the criteria."""
    position: int


class BestOf:
    """Keeps each group's best item: one that passes everything, then the highest mean score."""

    def __init__(self) -> None:
        self.winners: dict[str, Best] = {}

    def offer(self, group: str, item_id: str, position: int, verdicts: Sequence[Verdict]) -> None:
        """Consider an item. One with no group or with an error never wins; the first wins a tie."""
        scores = [verdict.score for verdict in verdicts if verdict.score is not None]
        if not group or len(scores) < len(verdicts):
            return
        item = Best(group, item_id, all(verdicts), sum(scores) / len(scores), position)
        leader = self.winners.setdefault(group, item)
        if (item.passed, item.score) > (leader.passed, leader.score):
            self.winners[group] = item
