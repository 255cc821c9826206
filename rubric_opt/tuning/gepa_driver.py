"""The search on GEPA's engine: it picks parents from its Pareto front, and runs each round."""

from collections.abc import Mapping, Sequence
from typing import Any

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionProposal
from gepa.strategies.proposal_sampling import ProposalTask

from rubric_opt.core.item import Item
from rubric_opt.core.rubric import Rubric
from rubric_opt.core.verdict import Judged
from rubric_opt.tuning.escape import escaping, recovering
from rubric_opt.tuning.pool import choose
from rubric_opt.tuning.proposer import MOST_EDITS, Proposal
from rubric_opt.tuning.search import Search

_COMPONENT = "rubric"
Candidate = dict[str, str]


def run(search: Search) -> None:
    """Search until it says stop."""
    hooks: Any = _Hooks(search)
    with recovering():
        optimize(
            seed_candidate={_COMPONENT: search.leader.rubric.text},
            trainset=list(search.problem.train),
            valset=list(search.validation),
            adapter=hooks,
            candidate_selection_strategy=hooks,
            sampling_strategy=hooks,
            reflection_strategy=hooks,
            selection_strategy=hooks,
            stop_callbacks=lambda gepa_state: not search.goes_on(),
            logger=hooks,
            skip_perfect_score=False,
            track_best_outputs=False,
            seed=search.problem.settings.seed,
        )


class _Hooks:
    """GEPA's adapter and strategies, in the order in which it calls them."""

    propose_new_texts = None

    def __init__(self, search: Search) -> None:
        self._search = search
        self._proposals: dict[str, Proposal] = {}
        self._expanded: set[int] = set()

    def select_candidate_idx(self, state: Any) -> int:
        """The best rubric on the front that has not had a turn. Rounds are too few to sample."""
        front: set[int] = set().union(*state.get_pareto_front_mapping().values())
        by_index = {
            index: self._search.pool[state.program_candidates[index][_COMPONENT]]
            for index in sorted(front - self._expanded or front)
        }
        best = choose(list(by_index.values()), self._search.problem.criterion)
        index = next(index for index, candidate in by_index.items() if candidate is best)
        self._expanded.add(index)
        return index

    def sample_tasks(self, state: Any, selector: Any, *_: Any) -> list[Any]:
        """A slot for each edit and one for the set, all on the race's first rung."""
        index = selector.select_candidate_idx(state)
        parent = state.program_candidates[index]
        items = self._search.open_round(self._rubric(parent)).rungs[0]
        ids = [self._search.problem.train.index(item) for item in items]
        return [ProposalTask(index, parent, ids, items) for _ in range(MOST_EDITS + 1)]

    def batch_evaluate(self, pairs: Sequence[tuple[Candidate, list[Item]]]) -> list[Any]:
        """Many candidates in one wave. GEPA gives them all the same items."""
        if all(candidate[_COMPONENT] in self._search.pool for candidate, _ in pairs):
            return [self.evaluate(items, candidate) for candidate, items in pairs]
        rubrics = [self._rubric(candidate) for candidate, _ in pairs]
        return list(map(self._scored, self._search.race.heat(rubrics, pairs[0][1])))

    def evaluate(self, batch: list[Item], candidate: Candidate, **_: Any) -> Any:
        """A member of the pool, which is already judged."""
        spec = self._search.problem.start.with_rubric(self._rubric(candidate))
        return self._scored(self._search.assessor.known(spec, batch))

    def make_reflective_dataset(self, *_: Any) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        """Empty, because the Reflector reads the whole focus set and not just a minibatch."""
        return {_COMPONENT: []}

    def reflect_many(self, jobs: Sequence[Any]) -> list[Any]:
        """One reflection fills the slots. An empty slot costs nothing."""
        with escaping():
            self._proposals = {one.rubric.text: one for one in self._search.propose()}
        texts = [{_COMPONENT: text} for text in self._proposals]
        texts += [{}] * (len(jobs) - len(texts))
        return [(ReflectionProposal(text), self) for text in texts]

    def select(self, proposals: list[Any], *_: Any) -> list[Any]:
        """The later rungs of the race."""
        winner = self._search.admit(self._search.race.winners(list(self._proposals.values())))
        if winner is None:
            return []
        # GEPA takes back only its own objects, so a merged rubric travels in one of them.
        proposals[0].candidate = {_COMPONENT: winner.rubric.text}
        return proposals[:1]

    def log(self, message: str) -> None:
        """GEPA's own log would print over ours."""

    def _rubric(self, candidate: Candidate) -> Rubric:
        text = candidate[_COMPONENT]
        return (self._search.pool.get(text) or self._proposals[text]).rubric

    def _scored(self, judged: list[Judged]) -> Any:
        scores = self._search.problem.merit.by_item(judged).tolist()
        return EvaluationBatch(outputs=judged, scores=scores, trajectories=judged)
