"""What a judge says about one item."""

from dataclasses import dataclass

from rubric_opt.core.item import Item


@dataclass(frozen=True, slots=True)
class Verdict:
    """A score and a reason, or the error that stood in their place."""

    score: float | None
    """The probability that a person passes the item, or its grade rescaled to 0-1."""
    reason: str = ""
    pass_mark: float = 0.5
    error: str | None = None

    @property
    def passed(self) -> bool | None:
        """Whether the score reaches the pass mark; None when there was no usable reply."""
        return None if self.score is None else self.score >= self.pass_mark

    def __bool__(self) -> bool:
        """True for a pass alone, so that `if verdict:` stays closed on an error."""
        return bool(self.passed)


@dataclass(frozen=True, slots=True)
class Judged:
    """A labelled item beside its verdict."""

    item: Item
    verdict: Verdict
    same_reason: bool | None = None
    """The Meta-Judge's answer; None where it was not asked."""

    @property
    def correct(self) -> bool:
        """Whether the judge gave the people's label. An error is wrong."""
        return self.verdict.passed == self.item.passed

    @property
    def agreed_fail(self) -> bool:
        """Whether both failed it and a person said why, so that reasons can be compared."""
        return self.correct and not self.item.passed and bool(self.item.rationales)

    @property
    def wrong_reason(self) -> bool:
        """Whether both failed it, for different reasons."""
        return self.agreed_fail and self.same_reason is False

    @property
    def score(self) -> float:
        """The judge's score, with an error placed at the far end from the label."""
        return float(not self.item.passed) if self.verdict.score is None else self.verdict.score
