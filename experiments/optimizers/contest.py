"""What every tool is given, and how it is scored. MLflow's own environment imports this too."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

OURS = "rubric-opt"
Result = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """One labelled item."""

    id: str
    fields: dict[str, str]
    passed: bool
    rationale: str
    group: str
    split: str


@dataclass(frozen=True)
class Contest:
    """The starting rubric and the labels."""

    rubric: str
    labels: tuple[str, str]
    rows: list[Row]
    seed: int
    concurrency: int = 16
    """Calls at once, for every tool."""

    @property
    def fields(self) -> list[str]:
        """The names of what a judge sees."""
        return list(self.rows[0].fields)

    def split(self, *names: str) -> list[Row]:
        """The rows of these splits."""
        return [row for row in self.rows if row.split in names]

    def label(self, passed: bool) -> str:
        """The name of pass, or of fail."""
        return self.labels[not passed]


@dataclass(frozen=True)
class Models:
    """The names of the models behind the counting server."""

    url: str = ""
    judge: str = "simulated"
    reflector: str = "simulated"
    embedder: str = "simulated-embedder"
    temperature: float = 0.0


Judge = Callable[[Sequence[Row]], list[bool | None]]
"""Whether it passes each row; None where it gave no usable reply."""


@dataclass
class Trail:
    """What a tool reports as it works."""

    spent: Callable[[], int]
    """The tokens counted so far."""
    bests: list[tuple[int, Judge]] = field(default_factory=list)
    """The starting judge, then each that the tool would have returned if stopped there."""
    tried: set[str] = field(default_factory=set)
    """The new instructions that it came up with. None at all means a silent failure."""
    test_tokens: int = 0
    """The part of the tokens that went on a test of its own, after the search."""
    seconds: float = 0.0

    def improved(self, judge: Judge) -> None:
        """Note a new best."""
        self.bests.append((self.spent() if self.bests else 0, judge))

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Time the tuning, without the loading of labels that comes before it."""
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds = time.perf_counter() - started

    def costs(self) -> Result:
        """What the tuning took. Ask before `scores`, which spends more."""
        return {
            "search_tokens": self.spent() - self.test_tokens,
            "test_tokens": self.test_tokens,
            "seconds": round(self.seconds, 2),
            "tried": len(self.tried),
        }

    def scores(self, holdout: Sequence[Row]) -> Result:
        """Each best's error by the tokens spent, and what a verdict of the last one costs."""
        curve = []
        for tokens, judge in self.bests:
            before = self.spent()
            verdicts = judge(holdout)
            curve.append((tokens, balanced_error(holdout, verdicts)))
        return {
            "curve": curve,
            "unusable": verdicts.count(None),
            "verdict_tokens": round((self.spent() - before) / len(holdout), 1),
        }


def balanced_error(rows: Sequence[Row], verdicts: Sequence[bool | None]) -> float:
    """The mean of the two labels' error rates. No verdict is a wrong one."""
    pairs = list(zip(rows, verdicts, strict=True))
    rates = (fmean(v != side for row, v in pairs if row.passed == side) for side in (True, False))
    return round(fmean(rates), 4)
