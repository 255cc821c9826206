"""How well a judge agrees with labels. `metrics` computes these."""

from typing import Literal

from pydantic import Field

from rubric_opt.core.record import Record

Outcome = Literal["improved", "not_proven", "worse"]
LOWER_IS_BETTER = frozenset({"error_rate", "nmse"})


class Scores(Record):
    """One judge on one set of items. A figure that cannot be measured is None, never 0."""

    items: int
    fails: int
    errors: int
    """Items with no usable reply. They count as wrong in every figure."""
    specificity: float | None
    recall: float | None
    balanced_accuracy: float | None
    reasoning_agreement: float | None
    objective: float | None
    auc: float | None
    kappa: float | None
    """Cohen's; quadratic weighted on a graded scale."""
    nmse: float | None
    error_rate: float
    mean_score: float | None
    intervals: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """95% intervals, by figure."""

    @classmethod
    def figure_names(cls) -> list[str]:
        """Every field but the counts and the intervals."""
        return [n for n in cls.model_fields if n not in ("items", "fails", "errors", "intervals")]

    def figures(self) -> dict[str, float]:
        """The figures that were measured, by name."""
        return self.model_dump(include=set(self.figure_names()), exclude_none=True)


class Comparison(Record):
    """The paired test of the tuned judge against the baseline, on the holdout."""

    outcome: Outcome
    basis: Literal["labels", "reasons"] = "labels"
    """Which of the two tests decided."""
    gain: float
    """In balanced accuracy; on a graded scale, the fall in NMSE / 100."""
    gain_interval: tuple[float, float]
    wording_gain: float
    mark_gain: float
    """With `wording_gain`, adds up to `gain`."""
    reason_gain: float | None = None
    """In the share of same reasons, among the items that both judges fail."""
    p_value: float
    alpha: float
    attempt: int
    """This is the k-th distinct winner tried on this holdout."""
    labels_needed: int | None = None
    """About how many more labels would settle a gain that is not proven."""
