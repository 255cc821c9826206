"""The contest on the embedded model, where only the search differs.

The peers tune our judge program. Each rubric that they try gets its own pass mark, fitted as ours
are: on a sample of train while they search, and on all of it before the holdout. They are not
charged for those verdicts, though we are.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import dspy
from dspy.teleprompt.gepa import InstructionProposer

from experiments.optimizers import dspy_peers, free_text
from experiments.optimizers.contest import Contest, Result, Trail
from experiments.optimizers.in_process import Tally, prepared, search
from experiments.optimizers.ours import follow
from rubric_opt.core.pass_mark import fit_pass_mark
from rubric_opt.core.rubric import Rubric
from rubric_opt.models.cache import Cache, request_key
from rubric_opt.models.request import Reply, Request
from rubric_opt.roles.adapter import Ask, ClientLM
from rubric_opt.roles.assessor import Assessor
from rubric_opt.roles.judge import JudgeProgram
from rubric_opt.tuning.problem import Problem

_MARK_SAMPLE = 32


class MarkedJudge(dspy.Module):
    """Labels an item."""

    def __init__(self, judge: JudgeProgram, label: Callable[[str, float], str], ask: Ask) -> None:
        super().__init__()
        self.judge, self.label, self.ask = judge, label, ask

    def forward(self, **fields: str) -> Any:
        score = self.judge(ask=self.ask, **fields).score
        return dspy.Prediction(label=self.label(self.judge.predict.signature.instructions, score))


def run_ours(contest: Contest, model: str, cached: Ask) -> Result:
    """The curve starts from the fitted mark, which every tool is given."""
    tally = Tally(cached)
    trail = Trail(lambda: tally.tokens)
    _, record = search(contest, model, tally)
    follow(record, record.tuned.with_rubric(record.iterations[0].rubric), trail, cached)
    return _result(contest, trail) | {"outcome": record.outcome}


def run_peer(tool: str, contest: Contest, model: str, cached: Ask, texts: Cache) -> Result:
    """The peer's whole run, at `auto="light"`."""
    with prepared(contest, model) as setup:
        problem = setup.problem
    # A peer asks for one verdict at a time, and the engine is quicker with many. GEPA meets all of
    # validation once it meets any. The cache keeps the extra verdicts, and nobody is charged.
    wholes = [setup.holdout, *([] if tool == "dspy-mipro" else [problem.validation])]
    asking = JudgeProgram(problem.start).request
    splits = [[asking(item.fields) for item in items] for items in wholes]
    split_of = {one.reply_start: split for split in splits for one in split}

    def answer(requests: Sequence[Request]) -> list[Reply]:
        if (first := requests[0]).choices:
            if texts.reply(request_key(first)) is None:
                cached([replace(o, user=first.user) for o in split_of.get(first.reply_start, ())])
            return cached(requests)
        return [free_text.write(request, texts) for request in requests]

    tally, searching = Tally(answer), True

    def ask(requests: Sequence[Request]) -> list[Reply]:
        return tally.ask(requests) if searching else cached(requests)

    mark = _marker(problem, cached)

    def label(instructions: str, score: float) -> str:
        return contest.label(score >= mark(instructions, _MARK_SAMPLE if searching else None))

    program = MarkedJudge(JudgeProgram(problem.start), label, ask)
    endpoint, trail = problem.start.endpoint, Trail(lambda: tally.tokens)
    adapter = free_text.ProseAdapter(endpoint, lambda one: ask([one])[0], contest.seed)
    lm = ClientLM(endpoint, ask)
    with dspy.context(lm=lm, adapter=adapter, num_threads=1):
        if tool == "dspy-mipro":
            # Our judge program has no place for demos, and its source says nothing of the task.
            no_demos = {"max_bootstrapped_demos": 0, "max_labeled_demos": 0}
            dspy_peers.search_with_mipro(contest, program, trail, read_source=False, **no_demos)
        else:
            given = dspy_peers.with_small_valset(contest) if tool == "dspy-gepa-35" else contest
            proposer = InstructionProposer(adapter=adapter)
            dspy_peers.search_with_gepa(given, program, trail, instruction_proposer=proposer)
    searching = False
    with dspy.context(num_threads=1):
        result = _result(contest, trail)
    calls = {f"{role}_calls": usage.calls for role, usage in tally.usage().items()}
    return result | {"counts": calls}


def _marker(problem: Problem, cached: Ask) -> Callable[[str, int | None], float]:
    assessor = Assessor(cached)

    @functools.cache
    def mark(instructions: str, items: int | None) -> float:
        rubric = Rubric(author_text=instructions)
        [judged] = assessor.judge([(problem.start.with_rubric(rubric), problem.train[:items])])
        return fit_pass_mark(judged, problem.criterion.objective, rubric.pass_mark)

    return mark


def _result(contest: Contest, trail: Trail) -> Result:
    """Without times or the cost of a verdict, which the shared cache would distort."""
    result = trail.costs() | trail.scores(contest.split("holdout"))
    return {key: value for key, value in result.items() if key not in ("seconds", "verdict_tokens")}
