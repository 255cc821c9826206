"""Intervals and the sign-flip test."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rubric_opt.core.shares import Z_95, Interval


def standard_error(values: ArrayLike) -> float:
    """Of the values' mean; 0 for fewer than two."""
    array = np.asarray(values, dtype=float)
    return float(array.std(ddof=1) / np.sqrt(array.size)) if array.size > 1 else 0.0


def normal_interval(value: float, error: float, bounds: Interval = (0, 1)) -> Interval:
    """The 95% interval around a value with this standard error, kept within bounds."""
    return max(bounds[0], value - Z_95 * error), min(bounds[1], value + Z_95 * error)


def sign_flip_p(differences: Sequence[float]) -> float:
    """The chance of a sum this high if each difference were as likely to have the other sign."""
    from scipy import stats

    moved = [difference for difference in differences if abs(difference) > 1e-12]
    if len(moved) < 2:
        return 0.5 if sum(moved) > 0 else 1.0
    result = stats.permutation_test(
        (moved,), np.sum, permutation_type="samples", alternative="greater", batch=1000, rng=0
    )
    return float(result.pvalue)
