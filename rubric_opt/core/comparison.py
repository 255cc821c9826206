"""The paired test that decides a run's outcome."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import pvariance
from typing import Literal

from more_itertools import map_reduce

from rubric_opt.core.metrics import ranked_right, squared_gap
from rubric_opt.core.scores import Comparison, Outcome
from rubric_opt.core.statistics import normal_interval, sign_flip_p, standard_error
from rubric_opt.core.verdict import Judged

ALPHA = 0.05
_HOLDOUT_SHARE = 0.4
# Standard errors that a gain must span for a one-sided 2.5% test to find it 80% of the time.
_SPAN_FOR_POWER = 2.8


def compare(
    before: Sequence[Judged],
    after: Sequence[Judged],
    *,
    graded: bool = False,
    reasons: bool = False,
    attempt: int = 1,
    refitted_mark: float | None = None,
) -> Comparison:
    """Test two judges on the same items.

    `refitted_mark` is where tuning would put the first judge's mark with no new wording.
    """
    gains = _gains(before, after, graded)
    gain = math.fsum(gains)
    error = standard_error(gains) * len(gains)
    alpha = ALPHA / attempt / (2 if reasons else 1)
    phantom = [] if graded else [_phantom_loss(before)]
    p_value = sign_flip_p([*gains, *phantom])
    outcome: Outcome = "improved" if p_value <= alpha else "not_proven"
    if sign_flip_p([*(-one for one in gains), *phantom]) <= alpha:
        outcome = "worse"

    basis: Literal["labels", "reasons"] = "labels"
    both_fail = [
        (old.item.group, float(bool(new.same_reason)) - bool(old.same_reason))
        for old, new in zip(before, after, strict=True)
        if reasons and old.agreed_fail and new.agreed_fail
    ]
    by_reason = _by_group(both_fail)
    if outcome == "not_proven" and gain > -1e-9 and (p := sign_flip_p(by_reason)) <= alpha:
        outcome, basis, p_value = "improved", "reasons", p

    beyond = _beyond_shift(before, after) if graded else _beyond_mark(before, after, refitted_mark)
    wording = _wording_gain(before, after, gain, beyond)
    unsettled = outcome == "not_proven" and gain > 1e-9
    return Comparison(
        outcome=outcome,
        basis=basis,
        gain=gain,
        gain_interval=normal_interval(gain, error, (-1, 1)),
        wording_gain=wording,
        mark_gain=gain - wording,
        reason_gain=sum(by_reason) / len(both_fail) if both_fail else None,
        p_value=p_value,
        alpha=alpha,
        attempt=attempt,
        labels_needed=_labels_needed(gain, error, len(before)) if unsettled else None,
    )


def _gains(before: Sequence[Judged], after: Sequence[Judged], graded: bool) -> list[float]:
    """Each group's part of the gain."""
    sizes = Counter(one.item.passed for one in before)
    return _by_group(
        (
            old.item.group,
            (squared_gap(old) - squared_gap(new)) / len(before)
            if graded
            else (new.correct - old.correct) / (2 * sizes[old.item.passed]),
        )
        for old, new in zip(before, after, strict=True)
    )


def _by_group(parts: Iterable[tuple[str, float]]) -> list[float]:
    return list(map_reduce(parts, lambda part: part[0], lambda part: part[1], math.fsum).values())


def _phantom_loss(judged: Sequence[Judged]) -> float:
    """With few fails, a judge that only grew lenient often loses none of them by luck."""
    sizes = Counter(one.item.passed for one in judged)
    return -abs(1 / sizes[False] - 1 / sizes[True]) / 2


def _beyond_mark(before: Sequence[Judged], after: Sequence[Judged], mark: float | None) -> float:
    """The gain over the first judge at its refitted mark."""
    if mark is not None:
        before = [replace(one, verdict=replace(one.verdict, pass_mark=mark)) for one in before]
    return math.fsum(_gains(before, after, graded=False))


def _beyond_shift(before: Sequence[Judged], after: Sequence[Judged]) -> float:
    """The fall in the part of the squared error that moving all grades alike cannot mend."""
    old, new = ([one.score - one.item.target for one in judged] for judged in (before, after))
    return pvariance(old) - pvariance(new)


def _wording_gain(
    before: Sequence[Judged], after: Sequence[Judged], gain: float, beyond: float
) -> float:
    """What the new wording adds to mere strictness. It counts only if AUC moved the same way."""
    auc_change = ranked_right(after).sum() - ranked_right(before).sum()
    if beyond * auc_change <= 1e-12:
        return 0.0
    return min(beyond, max(gain, 0)) if beyond > 0 else beyond


def _labels_needed(gain: float, error: float, holdout: int) -> int:
    growth = max((_SPAN_FOR_POWER * error / gain) ** 2, 1.25)
    return 10 * math.ceil((growth - 1) * holdout / _HOLDOUT_SHARE / 10)
