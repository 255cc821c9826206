"""Placing the pass mark, on training items."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import RepeatedStratifiedKFold

from rubric_opt.core.criterion import Objective
from rubric_opt.core.verdict import Judged

_FOLDS = 5
_WORTH_MOVING = 0.02
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def fit_pass_mark(judged: Sequence[Judged], objective: Objective, current: float) -> float:
    """The best mark if cross-validation supports a move, or recall is under its floor."""
    usable = [one for one in judged if one.verdict.score is not None]
    scores = np.array([one.score for one in usable])
    passed = np.array([one.item.passed for one in usable], dtype=bool)
    rarer = int(min(passed.sum(), (~passed).sum()))
    if rarer == 0:
        return current
    fitted = _best_mark(scores, passed, objective, current)
    kept = _rates(scores >= current, passed)
    if kept[1] < objective.recall_floor:
        return fitted
    if rarer < 2 or fitted == current:
        return current
    folds = RepeatedStratifiedKFold(n_splits=min(_FOLDS, rarer), n_repeats=2, random_state=0)
    unseen = [
        _rates(
            scores[test] >= _best_mark(scores[fit], passed[fit], objective, current), passed[test]
        )
        for fit, test in folds.split(scores, passed)
    ]
    change = np.mean(unseen, axis=0) - kept
    gain = np.average(change, weights=(objective.specificity, objective.recall))
    # The weights alone would trade three passes for each fail, and lower balanced accuracy.
    return fitted if gain > _WORTH_MOVING and change.sum() >= 0 else current


def _rates(verdicts: Flags, passed: Flags) -> Floats:
    """Specificity and recall."""
    return np.array([1 - verdicts[~passed].mean(), verdicts[passed].mean()])


def _best_mark(scores: Floats, passed: Flags, objective: Objective, current: float) -> float:
    """The gap between scores with the best objective; balanced accuracy if none has the recall."""
    distinct = np.unique(scores)
    if distinct.size < 2:
        return current
    marks = (distinct[:-1] + distinct[1:]) / 2
    specificity = np.sort(scores[~passed]).searchsorted(marks) / (~passed).sum()
    recall = 1 - np.sort(scores[passed]).searchsorted(marks) / passed.sum()
    allowed = recall >= objective.recall_floor - 1e-9
    worth = specificity + recall
    if allowed.any():
        weighted = objective.specificity * specificity + objective.recall * recall
        worth = np.where(allowed, weighted, -1)
    best = int(worth.argmax())
    if distinct[best] < current <= distinct[best + 1]:
        return current
    # The fewest digits that stay well inside the gap: a person has to read this number.
    slack = (distinct[best + 1] - distinct[best]) / 4
    rounded = (round(float(marks[best]), digits) for digits in range(2, 18))
    return next(mark for mark in rounded if abs(mark - marks[best]) <= slack)
