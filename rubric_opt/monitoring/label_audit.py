"""How far raters agree, and which of their labels are most likely wrong."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from rubric_opt.core.item import Item
from rubric_opt.core.verdict import Verdict
from rubric_opt.monitoring.raters import RATES, against_the_rest, panel_of


@dataclass(frozen=True)
class RaterScore:
    """One rater against the strict majority of the others."""

    rater: str
    items: int
    specificity: float | None
    recall: float | None
    balanced_accuracy: float | None


@dataclass(frozen=True)
class Suspect:
    """A label that a rater or the judge disputes."""

    item: Item
    verdict: Verdict | None
    doubt: float
    """The share of opinion against it, with the judge's score as one more vote."""


def krippendorff_alpha(items: Sequence[Item]) -> float | None:
    """On the interval metric, which for two labels is the nominal one. None where undefined."""
    ratings = [
        (position, item.id, rating.score)
        for item in items
        if len(panel := panel_of(item)) > 1
        for position, rating in enumerate(panel)
    ]
    if len({score for _, _, score in ratings}) < 2:
        return None
    from nltk.metrics import AnnotationTask, interval_distance

    return float(AnnotationTask(ratings, interval_distance).alpha())


def rater_scores(items: Sequence[Item]) -> list[RaterScore]:
    """Each rater who shares items with others, the least in step first."""
    hits: dict[str, dict[bool, list[bool]]] = defaultdict(lambda: {False: [], True: []})
    for item in items:
        for rating, label in against_the_rest(item):
            hits[str(rating.rater)][label].append(rating.passed == label)
    scores = []
    for rater, own in hits.items():
        rates = {name: fmean(own[label]) for name, label in RATES.items() if own[label]}
        balanced = fmean(rates.values()) if len(rates) == len(RATES) else None
        count = sum(map(len, own.values()))
        specificity, recall = map(rates.get, RATES)
        scores.append(RaterScore(rater, count, specificity, recall, balanced))
    return sorted(scores, key=lambda s: (s.balanced_accuracy is None, s.balanced_accuracy, s.rater))


def suspects(items: Sequence[Item], verdicts: Mapping[str, Verdict]) -> list[Suspect]:
    """The disputed labels, the most doubtful first. `verdicts` go by item id, and may be none."""
    found = []
    for item in items:
        votes = [(rating.score, rating.passed) for rating in panel_of(item)]
        verdict = verdicts.get(item.id)
        if verdict is not None and verdict.score is not None:
            votes.append((verdict.score, bool(verdict.passed)))
        if any(passed != item.passed for _, passed in votes):
            doubt = fmean(abs(score - item.target) for score, _ in votes)
            found.append(Suspect(item, verdict, doubt))
    return sorted(found, key=lambda suspect: -suspect.doubt)
