"""Agreement between a judge and people."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rubric_opt.core.criterion import Criterion, Objective, Scale
from rubric_opt.core.scores import Scores
from rubric_opt.core.shares import Interval, share_interval
from rubric_opt.core.statistics import normal_interval, standard_error
from rubric_opt.core.verdict import Judged


def measure(judged: Sequence[Judged], criterion: Criterion, *, reasons: bool = False) -> Scores:
    """Every figure for these verdicts. `reasons` says that a trusted Meta-Judge compared them."""
    fails = [one for one in judged if not one.item.passed]
    explained = [one for one in fails if reasons and one.item.rationales]
    hits = {
        "specificity": [one.correct for one in fails],
        "recall": [one.correct for one in judged if one.item.passed],
        "reasoning_agreement": [one.correct and bool(one.same_reason) for one in explained],
    }
    shares = {name: fmean(found) for name, found in hits.items() if found}
    intervals = {name: share_interval(sum(hits[name]), len(hits[name])) for name in shares}
    balanced = auc = nmse = objective = None
    if 0 < len(fails) < len(judged):
        balanced, intervals["balanced_accuracy"] = _balanced_accuracy(shares, intervals)
        auc, intervals["auc"] = _auc(judged)
        objective = weighted_objective(criterion.objective, shares)
    if criterion.scale:
        losses = [100 * squared_gap(one) for one in judged]
        nmse = fmean(losses)
        intervals["nmse"] = normal_interval(nmse, standard_error(losses), (0, 100))
        objective = 1 - nmse / 100
    scores = [one.verdict.score for one in judged if one.verdict.score is not None]
    return Scores(
        items=len(judged),
        fails=len(fails),
        errors=len(judged) - len(scores),
        specificity=shares.get("specificity"),
        recall=shares.get("recall"),
        balanced_accuracy=balanced,
        reasoning_agreement=shares.get("reasoning_agreement"),
        objective=objective,
        auc=auc,
        kappa=_kappa(judged, criterion.scale),
        nmse=nmse,
        error_rate=1 - len(scores) / len(judged),
        mean_score=fmean(scores) if scores else None,
        intervals=intervals,
    )


def weighted_objective(objective: Objective, shares: dict[str, float]) -> float:
    """The weighted mean of the shares given; a term that was not measured drops out."""
    return fmean(list(shares.values()), [getattr(objective, name) for name in shares])


def squared_gap(judged: Judged) -> float:
    """The squared distance from the people's grade, on the 0-1 scale."""
    return (judged.score - judged.item.target) ** 2


def ranked_right(judged: Sequence[Judged], tie: float = 0) -> NDArray[np.float64]:
    """For each item, the share of opposite-label items that it is ranked correctly against.

    Scores within `tie` count half. The mean over either label is the AUC, whatever the mark.
    """
    return rank_shares([one.score for one in judged], [one.item.passed for one in judged], tie)


def rank_shares(values: ArrayLike, labels: ArrayLike, tie: float = 0) -> NDArray[np.float64]:
    """`ranked_right`, for any values that should be higher where the label is true."""
    scores, passed = np.asarray(values, dtype=float), np.asarray(labels, dtype=bool)
    shares = np.full(passed.size, 0.5)
    if passed.any() and not passed.all():
        for side, sign in ((passed, 1), (~passed, -1)):
            own, others = sign * scores[side], np.sort(sign * scores[~side])
            below = others.searchsorted(own - tie, "left") + others.searchsorted(own + tie, "right")
            shares[side] = below / (2 * others.size)
    return shares


def _auc(judged: Sequence[Judged]) -> tuple[float, Interval]:
    """With DeLong's interval."""
    shares = ranked_right(judged)
    passed = np.array([one.item.passed for one in judged])
    auc = float(shares[passed].mean())
    error = math.hypot(standard_error(shares[passed]), standard_error(shares[~passed]))
    return auc, normal_interval(auc, error)


def _balanced_accuracy(
    shares: dict[str, float], intervals: dict[str, Interval]
) -> tuple[float, Interval]:
    """With Newcombe's interval, which combines the two Wilson intervals."""
    names = "specificity", "recall"
    mean = fmean(shares[name] for name in names)
    down, up = (math.hypot(*(intervals[n][end] - shares[n] for n in names)) / 2 for end in (0, 1))
    return mean, (mean - down, mean + up)


def _kappa(judged: Sequence[Judged], scale: Scale | None) -> float | None:
    from sklearn.metrics import cohen_kappa_score

    if scale:
        people = [round(scale.to_grade(one.item.target)) for one in judged]
        judge = [round(scale.to_grade(one.score)) for one in judged]
    else:
        people = [int(one.item.passed) for one in judged]
        judge = [int(one.item.passed == one.correct) for one in judged]
    if len({*people, *judge}) < 2:
        return None
    labels = list(scale.grades) if scale else [0, 1]
    return float(cohen_kappa_score(people, judge, labels=labels, weights="quadratic"))
