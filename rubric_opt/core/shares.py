"""Wilson's interval in closed form, since importing scipy takes longer than many a whole job."""

import math
from statistics import NormalDist

Interval = tuple[float, float]
Z_95 = NormalDist().inv_cdf(0.975)


def share_interval(hits: int, total: int) -> Interval:
    """Wilson's 95% interval for a share."""
    centre = (hits + Z_95**2 / 2) / (total + Z_95**2)
    reach = Z_95 * math.sqrt(hits * (total - hits) / total + Z_95**2 / 4) / (total + Z_95**2)
    return centre - reach if hits else 0.0, centre + reach if hits < total else 1.0
