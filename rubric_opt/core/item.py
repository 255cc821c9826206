"""Labelled items."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from rubric_opt.core.record import digest

Split = Literal["train", "validation", "holdout"]
SPLITS: tuple[Split, ...] = ("train", "validation", "holdout")


@dataclass(frozen=True, slots=True)
class Rating:
    """One rater's label."""

    score: float
    """1 for a pass, 0 for a fail, or the grade rescaled to 0-1."""
    rationale: str | None = None
    rater: str | None = None
    model_labelled: bool = False

    @property
    def passed(self) -> bool:
        """Whether it is a pass, or a grade in the upper half of the scale."""
        return self.score >= 0.5


@dataclass(frozen=True, slots=True)
class Item:
    """One output and the label that its raters settled on."""

    id: str
    fields: Mapping[str, str]
    """What the judge may see, and nothing else."""
    target: float
    """The majority's score, or the median one on a graded scale."""
    group: str
    """Items of one group share a split, and count as one in tests."""
    rationales: tuple[str, ...] = ()
    """The majority's reasons."""
    ratings: tuple[Rating, ...] = ()
    split: Split | None = None

    @property
    def passed(self) -> bool:
        """Whether it is a pass, or a grade in the upper half of the scale."""
        return self.target >= 0.5

    @property
    def key(self) -> str:
        """A short hash of the output alone, so that judging one more field leaves it the same."""
        return digest(self.fields.get("output", dict(self.fields)))[:10]


def fingerprint(items: Iterable[Item]) -> str:
    """A hash of the texts, labels, reasons and splits, whatever their order."""
    rows = [digest([dict(item.fields), item.target, item.rationales, item.split]) for item in items]
    return digest(sorted(rows))[:16]
