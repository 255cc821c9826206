"""The rubrics that reached validation, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.rubric import Rubric
from rubric_opt.core.scores import Scores


@dataclass(frozen=True)
class Candidate:
    """A rubric with its fitted pass mark."""

    rubric: Rubric
    train: Scores
    validation: Scores

    def reaches_floor(self, criterion: Criterion) -> bool:
        """Whether its objective counts. Failing everything would otherwise score well."""
        floor = 0 if criterion.scale else criterion.objective.recall_floor
        return (self.train.recall or 0) >= floor - 1e-9


def choose(candidates: Sequence[Candidate], criterion: Criterion) -> Candidate:
    """The best objective on validation; the best balanced accuracy if none has the recall."""
    eligible = [one for one in candidates if one.reaches_floor(criterion)]

    def rank(one: Candidate) -> tuple[float, ...]:
        first = one.validation.objective if eligible else one.validation.balanced_accuracy
        figures = first, one.train.objective, one.validation.auc
        return *(round(figure or 0, 9) for figure in figures), -len(one.rubric.text)

    return max(eligible or candidates, key=rank)
