"""The focus set: the judge's mistakes, grouped by failure mode."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Any

from more_itertools import interleave_longest, map_reduce
from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_distances

from rubric_opt.core.criterion import Task
from rubric_opt.core.item import Item
from rubric_opt.core.run import Case
from rubric_opt.core.verdict import Judged
from rubric_opt.tuning.cases import as_case, is_right, kind_of, mistakes_in

_SAME_MODE_DISTANCE = 0.6
_NEIGHBOURS_A_LABEL = 3
_UNCHECKED_REASONS = 8
_BYTES_A_TOKEN = 3
_CASE_OVERHEAD_BYTES = 100


class FocusSet:
    """One rubric's mistakes on train."""

    def __init__(self, judged: Sequence[Judged], task: Task) -> None:
        self._task = task
        usable = [one for one in judged if one.verdict.score is not None]
        self._correct = [one for one in usable if is_right(one, task)]
        self._modes = _failure_modes(mistakes_in(judged, task), task)
        self._all = usable
        self.mistakes: list[Judged] = list(interleave_longest(*self._modes))
        """One of each mode in turn, so that any first few are varied."""

    def cases(self, tokens: int, *, show_agreed_fails: bool) -> list[Case]:
        """As many mistakes as fit, a mode at a time, and a few correct items like them.

        Without a trusted Meta-Judge, the Reflector has to compare reasons itself.
        """
        unchecked = [
            as_case(one, self._task).model_copy(update={"kind": "unchecked_reason"})
            for one in self._correct
            if show_agreed_fails and one.agreed_fail and one.verdict.reason
        ][:_UNCHECKED_REASONS]
        taken = {case.id for case in unchecked}
        others = [as_case(o, self._task) for o in self._neighbours() if o.item.id not in taken]
        mistakes = [as_case(one, self._task) for one in self.mistakes]
        room = tokens * _BYTES_A_TOKEN
        packed = []
        # Three mistakes for each other case, so that a small window still shows some of both.
        for whole in interleave_longest(*(mistakes[i::3] for i in range(3)), unchecked + others):
            case = _excerpt(whole, tokens * _BYTES_A_TOKEN // 6)
            texts = [*case.fields.values(), *case.rationales, case.reason]
            if (size := len("".join(texts).encode()) + _CASE_OVERHEAD_BYTES) <= room:
                packed.append(case)
                room -= size
        mode_of = {one.item.id: n for n, mode in enumerate(self._modes) for one in mode}
        return sorted(packed, key=lambda case: mode_of.get(case.id, len(self._modes)))

    def rung(self, size: int, focus_share: float, dice: random.Random) -> list[Item]:
        """Items to race on: mistakes, to show gains, and others, to catch regressions."""
        chosen = self.mistakes[: round(size * focus_share)]
        if focus_share:
            size = min(size, 2 * len(chosen) + 6)
        pool = self._correct if focus_share else self._all
        rest = dice.sample(pool, len(pool))
        # Ranking needs both labels, so the rarer one is topped up first.
        while len(chosen) < size and rest:
            rarer = 2 * sum(one.item.passed for one in chosen) <= len(chosen)
            chosen.append(min(rest, key=lambda one: one.item.passed != rarer))
            rest.remove(chosen[-1])
        return [one.item for one in chosen]

    def _neighbours(self) -> list[Judged]:
        """The correct items of each label that are most like a mistake."""
        if not (self.mistakes and self._correct):
            return []
        vectors = _vectors([_text(one) for one in [*self._correct, *self.mistakes]])
        count = len(self._correct)
        nearest = cosine_distances(vectors[:count], vectors[count:]).min(axis=1)
        ranked = [self._correct[index] for index in nearest.argsort(kind="stable")]
        # A label with few mistakes gets more, so that the Reflector sees what it looks like.
        shown = Counter(one.item.passed for one in self.mistakes)
        sides = [
            side[: max(_NEIGHBOURS_A_LABEL, 2 * _NEIGHBOURS_A_LABEL - shown[passed])]
            for passed, side in map_reduce(ranked, lambda one: one.item.passed).items()
        ]
        return list(interleave_longest(*sides))


def _failure_modes(mistakes: Sequence[Judged], task: Task) -> list[list[Judged]]:
    """Mistakes of one kind with like reasons, the largest group first."""
    clusters = [0] * len(mistakes)
    if len(mistakes) > 1:
        reasons = [
            " ".join(one.item.rationales) or (one.item.passed and one.verdict.reason) or _text(one)
            for one in mistakes
        ]
        clusters = AgglomerativeClustering(
            None, metric="precomputed", linkage="average", distance_threshold=_SAME_MODE_DISTANCE
        ).fit_predict(cosine_distances(_vectors(reasons)))
    modes = map_reduce(
        zip(mistakes, clusters, strict=True),
        lambda pair: (kind_of(pair[0], task), pair[1]),
        lambda pair: pair[0],
    )
    return sorted(modes.values(), key=len, reverse=True)


def _text(judged: Judged) -> str:
    return " ".join(text[:500] for text in judged.item.fields.values())


def _vectors(texts: Sequence[str]) -> Any:
    # Character n-grams work in scripts without spaces. The full stop keeps empty texts legal.
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), sublinear_tf=True)
    return vectorizer.fit_transform([f"{text} ." for text in texts])


def _excerpt(case: Case, most_bytes: int) -> Case:
    """Long texts with their middles left out. Only the Reflector sees these, never the judge."""

    def clip(text: str, limit: int) -> str:
        half = limit * len(text) // max(len(text.encode()), 1) // 2
        return text if len(text.encode()) <= limit else f"{text[:half]} […] {text[-half:]}"

    limit = most_bytes // max(sum(map(bool, case.fields.values())), 1)
    fields = {name: clip(text, limit) for name, text in case.fields.items()}
    rationales = tuple(clip(text, most_bytes // 4) for text in case.rationales[:3])
    return case.model_copy(update={"fields": fields, "rationales": rationales})
