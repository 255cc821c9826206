"""The steps of a search, which every optimizer shares. It is never given the holdout."""

import random
from collections.abc import Sequence
from functools import partial

from rubric_opt.core.item import Item
from rubric_opt.core.metrics import measure
from rubric_opt.core.pass_mark import fit_pass_mark
from rubric_opt.core.rubric import Edit, Rubric, Rule
from rubric_opt.core.run import Case, Iteration, RuleEvidence, StopReason
from rubric_opt.core.verdict import Judged
from rubric_opt.models.client import Client
from rubric_opt.models.request import Reply, Request
from rubric_opt.roles.assessor import Assessor, Job
from rubric_opt.roles.reflector import Brief, Reflector
from rubric_opt.tuning.cases import mistakes_in
from rubric_opt.tuning.events import Event, OnEvent
from rubric_opt.tuning.evidence import weigh
from rubric_opt.tuning.focus import FocusSet
from rubric_opt.tuning.guardrails import Guard
from rubric_opt.tuning.plan import FIRST_VALIDATION, MAX_SEARCH_WAVES, WAVES_A_ROUND
from rubric_opt.tuning.pool import Candidate, choose
from rubric_opt.tuning.problem import Problem
from rubric_opt.tuning.proposer import Proposal, Proposer, Reflection
from rubric_opt.tuning.race import Race
from rubric_opt.tuning.round import Round


class Search:
    """A driver loops while `goes_on`: `open_round`, `propose`, then `admit` some edits."""

    def __init__(self, problem: Problem, client: Client, on_event: OnEvent) -> None:
        self.problem = problem
        self.assessor = Assessor(self._ask, problem.meta_endpoint, problem.reason_pairs)
        self.pool: dict[str, Candidate] = {}
        """By the rubric's text."""
        self.iterations: list[Iteration] = []
        self.evidence: dict[Rule, RuleEvidence] = {}
        self.stop_reason: StopReason | None = None
        self.validation = problem.validation[:FIRST_VALIDATION]
        """The items that the pool is compared on: a sample, until some contest is close."""
        self._rounds: list[Round] = []
        self._client = client
        self._on_event = on_event
        self._waves = 0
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
        # Those left on the first sample of validation were beaten there.
        rivals = [o for o in self.pool.values() if o.validation.items == len(self.validation)]
        return choose(rivals, self.problem.criterion)

    @property
    def round(self) -> Round:
        """The latest."""
        return self._rounds[-1]

    @property
    def race(self) -> Race:
        """The latest round's."""
        return Race(self.problem, self.assessor, self.round)

    def start(self) -> None:
        """Score the starting rubric, as step 0."""
        start = self.problem.start.rubric
        self.assessor.judge(self._jobs([start], [*self.problem.train, *self.validation]))
        self._enter([self._fitted(start)])
        self._record(Reflection())

    def open_round(self, parent: Rubric) -> Round:
        """Find the parent's mistakes, and the items that its children will race on."""
        plan, step = self.problem.plan, len(self.iterations)
        judged, task = self.on_train(parent), self.problem.criterion.task
        focus = FocusSet(judged, task)
        # One seed for every rung, so that each holds the one before.
        seed = f"{self.problem.settings.seed} {step}"
        rungs = [focus.rung(size, plan.focus_share, random.Random(seed)) for size in plan.rungs]
        verdicts = {one.item.id: one for one in judged}
        self._rounds.append(Round(parent, task, verdicts, focus, rungs, self._waves))
        self._on_event(Event("step", f"Round {step}: reflecting on {len(focus.mistakes)} mistakes"))
        return self.round

    def propose(self) -> list[Proposal]:
        """Each guarded edit alone; before them the drafts together, where the plan merges edits."""
        problem, now, merges = self.problem, self.round, self.problem.plan.merges
        brief = Brief(
            now.parent,
            self._cases(now.focus),
            rewrite=problem.settings.rewrite,
            tried=tuple(self._tried),
            sample=100 * problem.settings.seed + len(self.iterations) - 1,
        )
        now.reflection = self.proposer.reflect(brief)
        drafts = self.proposer.combine(now.parent, now.reflection.edits if merges else ())
        self.race.try_together(drafts)
        if now.gaining and isinstance(problem.reflector, Reflector):
            now.reviewed = FocusSet(now.after_drafts(), now.task)
        left = self._cases(now.reviewed) if now.reviewed else []
        self.proposer.follow_up(brief, now.reflection, left)
        lone = [self.proposer.combine(now.parent, [edit]) for edit in now.reflection.edits]
        now.lone = {one.rubric.text: one.edits[0] for one in lone if merges}
        fresh = {o.rubric.text: o for o in [drafts, *lone] if o.rubric.text not in self.pool}
        return list(fresh.values())

    def admit(self, edits: Sequence[Edit]) -> Proposal | None:
        """The parent with these edits joins the pool, with its own mark, if it wins on train."""
        problem, now, assessor = self.problem, self.round, self.assessor
        finalist = self.proposer.combine(now.parent, edits)
        if finalist.rubric.text in self.pool:
            return None
        validation, leader = problem.validation if now.close else self.validation, self.leader

        def training(child: Rubric) -> list[Job]:
            return self._jobs([child], problem.train)

        def validating(child: Rubric) -> list[Job]:
            return self._jobs([child, leader.rubric], validation)

        def leads(child: Rubric) -> bool:
            return problem.merit.beats(self.on_train(child), self.on_train(now.parent))

        # Validating only a winner saves calls, but may take more waves than a round has left.
        waves_left = WAVES_A_ROUND - (self._waves - now.first_wave)
        at_once = problem.counts_waves and waves_left < 2 + assessor.reasons
        child = finalist.rubric
        assessor.judge(training(child) + (validating(child) if at_once else []))
        child = self._fitted(child)
        # Comparing its reasons can only lower a child, so a loser is known before that.
        if not leads(child):
            return None
        if not at_once:
            assessor.judge(validating(child), compare=training(child))
        assessor.assess(training(child) + validating(child))
        if not leads(child):
            return None
        self.validation = validation
        self._enter([leader.rubric, child])
        now.admitted = Proposal(finalist.edits, child)
        return now.admitted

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

    def _cases(self, focus: FocusSet) -> list[Case]:
        return focus.cases(self._focus_tokens, show_agreed_fails=not self.assessor.reasons)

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
        if closed and asked is None and closed.exhausted(left):
            return "no_gain"
        by_waves = asked is None and self.problem.counts_waves
        out_of_waves = by_waves and self._waves + WAVES_A_ROUND > MAX_SEARCH_WAVES
        return "max_rounds" if out_of_waves or done >= (asked or self.problem.plan.rounds) else None

    def _close_round(self) -> Round | None:
        if len(self._rounds) < len(self.iterations):
            return None
        closed = self.round
        kept = closed.kept
        self._tried += [e.text for e in closed.reflection.edits if e.text and e not in kept]
        merged = self.on_train(closed.admitted.rubric) if closed.admitted else []
        for edit in kept:
            alone = closed.parent.edited([edit])
            alone = self.pool[alone.text].rubric if alone.text in self.pool else alone
            evidence = weigh(edit, closed, merged, self.on_train(alone))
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
                usage=self._client.total_usage(),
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
        train, validation = self.problem.train, self.validation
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
