"""Where the report's marks go. The template draws them, as inline SVG."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from rubric_opt.core.run import RunRecord
from rubric_opt.releases import evidence

_MOST_TICKS = 8


@dataclass(frozen=True)
class Axis:
    """A range of values."""

    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float | None], name: str) -> "Axis":
        """The measure's whole range, so that a small change looks small."""
        found = [value for value in values if value is not None]
        if name == "nmse":
            return cls(0, 10 * max(1, math.ceil(max(found, default=0) / 10)))
        return cls(-1 if min(found, default=0) < 0 else 0, 1)

    def at(self, value: float, start: float, end: float) -> float:
        """The value's place between two coordinates."""
        return round(start + (end - start) * (value - self.low) / (self.high - self.low), 1)


@dataclass(frozen=True)
class Curve:
    """One measure by round."""

    name: str
    title: str
    x: Axis
    y: Axis
    ticks: list[int]
    lines: dict[str, list[tuple[int, float]]]
    """Steps and values, by split."""


def figure_axis(figure: evidence.Figure) -> Axis:
    """The range for one row's dots and intervals."""
    ends = *(figure.before_interval or ()), *(figure.after_interval or ())
    return Axis.around([figure.before, figure.after, *ends], figure.name)


def curves(record: RunRecord) -> list[Curve]:
    """A chart for each measure; none for a run of one step."""
    steps = record.iterations
    if len(steps) < 2:
        return []
    numbers = [step.step for step in steps]
    ticks = numbers[:: math.ceil(len(numbers) / _MOST_TICKS)]
    found = []
    for figure in evidence.figures(record):
        lines = {
            split: [
                (step.step, value)
                for step in steps
                if (value := getattr(getattr(step, split), figure.name, None)) is not None
            ]
            for split in ("validation", "holdout")
        }
        if values := [value for line in lines.values() for _, value in line]:
            x, y = Axis(numbers[0], numbers[-1]), Axis.around(values, figure.name)
            found.append(Curve(figure.name, figure.title, x, y, ticks, lines))
    return found
