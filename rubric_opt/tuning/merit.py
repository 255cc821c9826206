"""How good verdicts are, whatever the pass mark: strictness is not skill."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rubric_opt.core.metrics import ranked_right, squared_gap
from rubric_opt.core.statistics import standard_error
from rubric_opt.core.verdict import Judged

WRONG_REASON_COST = 1 / 3
# Leads, in standard errors. The first only spares validation the candidates that did nothing.
SLIGHT, CLEAR = 0.75, 2.0


@dataclass(frozen=True)
class Merit:
    """The measure that candidates race on."""

    graded: bool
    tie: float

    def by_item(self, judged: Sequence[Judged]) -> NDArray[np.float64]:
        """Each item's share of correct rankings, less for a wrong reason; or its closeness."""
        if self.graded:
            return np.array([1 - squared_gap(one) for one in judged])
        shares = ranked_right(judged, self.tie)
        shares[[one.wrong_reason for one in judged]] *= 1 - WRONG_REASON_COST
        return shares

    def __call__(self, judged: Sequence[Judged]) -> float:
        """The mean, with both labels weighing the same."""
        return float(np.mean([side.mean() for side in self._sides(judged, self.by_item(judged))]))

    def beats(
        self, challenger: Sequence[Judged], holder: Sequence[Judged], by: float = SLIGHT
    ) -> bool:
        """Whether the challenger's lead on the same items stands out from the noise."""
        leads = self._sides(holder, self.by_item(challenger) - self.by_item(holder))
        error = math.hypot(*map(standard_error, leads))
        return self(challenger) - self(holder) > by * error / len(leads) + 1e-9

    def _sides(
        self, judged: Sequence[Judged], values: NDArray[np.float64]
    ) -> list[NDArray[np.float64]]:
        passed = np.array([self.graded or one.item.passed for one in judged])
        return [values[side] for side in (passed, ~passed) if side.any()]
