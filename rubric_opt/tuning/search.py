"""The steps of a search, which every optimizer shares. It is never given the holdout."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from rubric_opt.core.item import Item
from rubric_opt.core.metrics import measure
from rubric_opt.core.pass_mark import fit_pass_mark
from rubric_opt.core.rubric import Rubric, Rule
from rubric_opt.core.run import Iteration, RuleEvidence, StopReason
from rubric_opt.core.usage import Usage
from rubric_opt.core.verdict import Judged
from rubric_opt.models.client import Client
from rubric_opt.models.request import Reply, Request
from rubric_opt.roles.assessor import Assessor, Job
from rubric_opt.roles.reflector import Brief
from rubric_opt.tuning import race
from rubric_opt.tuning.cases import mistakes_in
from rubric_opt.tuning.events import Event, OnEvent
from rubric_opt.tuning.evidence import weigh
from rubric_opt.tuning.focus import FocusSet
from rubric_opt.tuning.guardrails import Guard
from rubric_opt.tuning.merit import Merit
from rubric_opt.tuning.plan import MAX_SEARCH_WAVES, WAVES_A_ROUND
from rubric_opt.tuning.pool import Candidate, choose
from rubric_opt.tuning.problem import Problem
from rubric_opt.tuning.proposer import Proposal, Proposer, Reflection

_AIMS_TRIED = 4


@dataclass
class Round:
    """One parent's turn."""

    parent: Rubric
    focus: FocusSet
    rungs: list[list[Item]]
    first_wave: int
    reflection: Reflection = field(default_factory=Reflection)
    admitted: list[Proposal] = field(default_factory=list)
    aims: dict[str, set[str]] = field(default_factory=dict)
    """For each lone edit's rubric, the ids of the cases that prompted the edit."""

    def worth_trying(self, rubric: Rubric, items: Sequence[Item]) -> Sequence[Item]:
        """The items less the mistakes that this rubric's edit does not aim at."""
        mistakes = {one.item.id for one in self.focus.mistakes}
        aims = self.aims.get(rubric.text, set()) & mistakes
        aimed = [item for item in items if item.id in aims][:_AIMS_TRIED]
        return aimed + [item for item in items if item.id not in mistakes] if aimed else items


class Search:
    """A driver loops while `goes_on`: `open_round`, `propose`, then `admit` its finalists."""

    def __init__(self, problem: Problem, client: Client, on_event: OnEvent) -> None:
        self.problem = problem
        self.assessor = Assessor(self._ask, problem.meta_endpoint, problem.reason_pairs)
        self.merit = Merit(graded=problem.criterion.scale is not None, tie=problem.plan.tie)
        self.pool: dict[str, Candidate] = {}
        """By the rubric's text."""
        self.iterations: list[Iteration] = []
        self.evidence: dict[Rule, RuleEvidence] = {}
        self.stop_reason: StopReason | None = None
        self.round: Round
        self._client = client
        self._on_event = on_event
        self._waves = 0
        self._in_round = False
        self._tried: list[str] = []
        self._focus_tokens = problem.focus_tokens
        guard = Guard(
            problem.train,
            problem.criterion.task,
            problem.author_text,
            max_learned_characters=problem.criterion.max_learned_characters,
            rewrite=problem.settings.rewrite,
        )
        self.proposer = Proposer(problem.reflector, guard, self._ask, on_event)

    @property
    def leader(self) -> Candidate:
        """The winner, if the search stopped now."""
        return choose(list(self.pool.values()), self.problem.criterion)

    def start(self) -> None:
        """Score the starting rubric, as step 0."""
        start = self.problem.start.rubric
        self.assessor.judge(self._jobs([start], [*self.problem.train, *self.problem.validation]))
        self._enter([self._fitted(start)])
        self._record(Reflection())

    def open_round(self, parent: Rubric) -> Round:
        """Find the parent's mistakes, and the items that its children will race on."""
        plan, step = self.problem.plan, len(self.iterations)
        focus = FocusSet(self.on_train(parent), self.problem.criterion.task)
        # One seed for every rung, so that each holds the one before.
        seed = f"{self.problem.settings.seed} {step}"
        rungs = [focus.rung(size, plan.focus_share, random.Random(seed)) for size in plan.rungs]
        self.round, self._in_round = Round(parent, focus, rungs, self._waves), True
        self._on_event(Event("step", f"Round {step}: reflecting on {len(focus.mistakes)} mistakes"))
        return self.round

    def propose(self) -> list[Proposal]:
        """Each guarded edit alone; before them all together, where the plan merges edits."""
        problem, parent = self.problem, self.round.parent
        learned = len(parent.text) - len(problem.author_text)
        brief = Brief(
            parent,
            self.round.focus.cases(self._focus_tokens, show_agreed_fails=not self.assessor.reasons),
            room=max(problem.criterion.max_learned_characters - learned, 0),
            rewrite=problem.settings.rewrite,
            tried=tuple(self._tried),
            sample=100 * problem.settings.seed + len(self.iterations) - 1,
        )
        self.round.reflection = self.proposer.reflect(brief)
        edits = self.round.reflection.edits
        sets = [edits] if problem.plan.merges else []
        proposals = [self.proposer.combine(parent, some) for some in [*sets, *zip(edits)]]
        fresh = {one.rubric.text: one for one in proposals if one.rubric.text not in self.pool}
        if problem.plan.merges:
            self.round.aims = {
                text: set(one.edits[0].cases) for text, one in fresh.items() if len(one.edits) == 1
            }
        return list(fresh.values())

    def heat(self, rubrics: Sequence[Rubric], items: Sequence[Item]) -> list[list[Judged]]:
        """Verdicts for a race. Reasons are compared only if the parent has some to mend here.

        A lone edit meets a few of the mistakes that it was written for, and the correct items.
        The parent's verdicts stand in for the rest.
        """
        parent = self.assessor.known(self.problem.start.with_rubric(self.round.parent), items)
        jobs = [
            (self.problem.start.with_rubric(rubric), self.round.worth_trying(rubric, items))
            for rubric in rubrics
        ]
        mending = any(one.wrong_reason for one in parent)
        results = self.assessor.assess(jobs) if mending else self.assessor.judge(jobs)
        return [
            list({one.item.id: one for one in [*parent, *judged]}.values()) for judged in results
        ]

    def finalists(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """Race the proposals over the round's rungs."""
        survivors = race.halve(proposals, self.round.rungs, self.heat, self.merit)
        if not (self.problem.plan.merges and survivors):
            return survivors[:1]
        rubrics = [self.round.parent, *(proposal.rubric for proposal in survivors)]
        parent, *results = self.heat(rubrics, self.round.rungs[-1])
        combine = partial(self.proposer.combine, self.round.parent)
        return race.merge(parent, dict(zip(survivors, results, strict=True)), self.merit, combine)

    def admit(self, finalists: Sequence[Proposal]) -> list[Proposal]:
        """Those that beat their parent on all of train join the pool, with their own marks."""
        train, validation = self.problem.train, self.problem.validation
        finalists = [one for one in finalists if one.rubric.text not in self.pool]
        # Validating only the winners saves calls, but may take more waves than a round has left.
        waves_left = WAVES_A_ROUND - (self._waves - self.round.first_wave)
        at_once = waves_left < (4 if self.assessor.reasons else 2)
        items = [*train, *validation] if at_once else train
        self.assessor.judge(self._jobs([one.rubric for one in finalists], items))
        fitted = [Proposal(one.edits, self._fitted(one.rubric)) for one in finalists]
        parent = self.on_train(self.round.parent)
        if not any(one.wrong_reason for one in parent):
            # Comparing reasons can then only lower a child, so the losers are known already.
            fitted = [one for one in fitted if self.merit.beats(self.on_train(one.rubric), parent)]
        self.assessor.assess(self._jobs([one.rubric for one in fitted], items))
        winners = [one for one in fitted if self.merit.beats(self.on_train(one.rubric), parent)]
        self._enter([one.rubric for one in winners])
        self.round.admitted += winners
        return winners

    def goes_on(self) -> bool:
        """Close the open round, and say whether another is worth it."""
        if self.stop_reason is None:
            closed = self._close_round()
            self.stop_reason = self._reason_to_stop(closed)
        return self.stop_reason is None

    def stop(self, reason: StopReason) -> None:
        """End the search with what it has."""
        self._close_round()
        self.stop_reason = reason

    def on_train(self, rubric: Rubric) -> list[Judged]:
        """What the rubric has said so far about training items."""
        return self.assessor.known(self.problem.start.with_rubric(rubric), self.problem.train)

    def _reason_to_stop(self, closed: Round | None) -> StopReason | None:
        done, asked = len(self.iterations) - 1, self.problem.settings.rounds
        left = mistakes_in(self.on_train(self.leader.rubric), self.problem.criterion.task)
        tolerated = self.problem.plan.tolerated * len(self.problem.train) if done else 0
        if len(left) <= tolerated:
            return "targets_met"
        # Until something has worked, a fruitless round gets one more try.
        patient = (done < 2 and len(self.pool) == 1) or (closed and closed.reflection.too_long)
        if closed and not closed.admitted and not patient:
            return "no_gain" if self._tried else "no_proposals"
        # MIPRO never runs in batch mode, where each wave is a long wait.
        by_waves = asked is None and self.problem.settings.optimizer != "mipro"
        out_of_waves = by_waves and self._waves + WAVES_A_ROUND > MAX_SEARCH_WAVES
        return "max_rounds" if out_of_waves or done >= (asked or self.problem.plan.rounds) else None

    def _close_round(self) -> Round | None:
        if not self._in_round:
            return None
        self._in_round, closed = False, self.round
        kept = dict.fromkeys(edit for one in closed.admitted for edit in one.edits)
        self._tried += [e.text for e in closed.reflection.edits if e.text and e not in kept]
        for edit in kept:
            alone = closed.parent.edited([edit])
            alone = self.pool[alone.text].rubric if alone.text in self.pool else alone
            task = self.problem.criterion.task
            evidence = weigh(edit, self.on_train(closed.parent), self.on_train(alone), task)
            self.evidence[evidence.rule] = evidence
            self._on_event(Event("accepted", edit.text or f"(removed rule {edit.rule})"))
        if closed.reflection.too_long:
            self._focus_tokens //= 4
        self._record(closed.reflection)
        return closed

    def _record(self, reflection: Reflection) -> None:
        self.iterations.append(
            Iteration(
                step=len(self.iterations),
                rubric=self.leader.rubric,
                validation=self.leader.validation,
                usage=Usage.total(self._client.usage().values()),
                focus=tuple(reflection.cases),
                proposed=tuple(reflection.edits),
                rejections=tuple(reflection.rejections),
            )
        )

    def _fitted(self, rubric: Rubric) -> Rubric:
        criterion = self.problem.criterion
        if criterion.scale:
            return rubric
        # Against the starting mark, since one that was fitted to a parent may suit only the parent.
        incumbent = self.problem.start.rubric.pass_mark
        return rubric.with_mark(
            fit_pass_mark(self.on_train(rubric), criterion.objective, incumbent)
        )

    def _enter(self, rubrics: Sequence[Rubric]) -> None:
        train, validation = self.problem.train, self.problem.validation
        results = self.assessor.assess(self._jobs(rubrics, [*train, *validation]))
        score = partial(measure, criterion=self.problem.criterion, reasons=self.assessor.reasons)
        for rubric, judged in zip(rubrics, results, strict=True):
            scores = score(judged[: len(train)]), score(judged[len(train) :])
            self.pool[rubric.text] = Candidate(rubric, *scores)

    def _jobs(self, rubrics: Sequence[Rubric], items: Sequence[Item]) -> list[Job]:
        return [(self.problem.start.with_rubric(rubric), items) for rubric in rubrics]

    def _ask(self, requests: Sequence[Request]) -> list[Reply]:
        self._waves += 1
        return self._client.ask(requests)
