"""Our search without HTTP or MLflow: for hundreds of seeds, and for the embedded model."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from more_itertools import map_reduce

from experiments.optimizers.contest import Contest, Result
from experiments.optimizers.ours import CRITERION, create_criterion
from experiments.optimizers.simulator import Simulator
from experiments.optimizers.world import World
from rubric_opt.core.endpoint import Role
from rubric_opt.core.metrics import measure
from rubric_opt.core.run import RunRecord
from rubric_opt.core.usage import Usage
from rubric_opt.models.client import Client
from rubric_opt.models.request import Reply, Request
from rubric_opt.models.wire import request_body
from rubric_opt.releases.workspace import Workspace
from rubric_opt.roles.adapter import Ask
from rubric_opt.roles.assessor import Assessor
from rubric_opt.tuning import gepa_driver
from rubric_opt.tuning.plan import SearchSettings
from rubric_opt.tuning.search import Search
from rubric_opt.workflows.tune_result import conclude
from rubric_opt.workflows.tune_setup import Setup, set_up

_SIMULATED = "openai/simulated"


class Tally(Client):
    """A client that counts each distinct request once, whether or not `answer` has it cached."""

    def __init__(self, answer: Ask) -> None:
        super().__init__()
        self._answer = answer
        self._paid: dict[tuple[Role, str, str, str, int], Reply] = {}

    @property
    def tokens(self) -> int:
        """Of all roles."""
        return self.total_usage().tokens

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        replies = self._answer(requests)
        for one, reply in zip(requests, replies, strict=True):
            self._paid[one.role, one.system, one.user, one.reply_start, one.sample] = reply
        return replies

    def usage(self) -> dict[Role, Usage]:
        by_role = map_reduce(self._paid, lambda key: key[0], self._paid.__getitem__)
        return {
            role: Usage(
                calls=len(replies),
                prompt_tokens=sum(reply.prompt_tokens for reply in replies),
                completion_tokens=sum(reply.completion_tokens for reply in replies),
            )
            for role, replies in by_role.items()
        }


@contextmanager
def prepared(contest: Contest, model: str, *, labels_only: bool = False) -> Iterator[Setup]:
    """The contest as `tune` sets it up, in a workspace that lasts for the block."""
    with tempfile.TemporaryDirectory() as folder:
        create_criterion(contest, Path(folder))
        settings = SearchSettings(labels_only=labels_only, seed=contest.seed)
        yield set_up(Workspace(folder), CRITERION, None, settings, {"model": model})


def search(
    contest: Contest, model: str, client: Client, *, labels_only: bool = False
) -> tuple[Setup, RunRecord]:
    """The steps of `tune`, up to its record."""
    with prepared(contest, model, labels_only=labels_only) as setup:
        started, running = datetime.now(UTC), Search(setup.problem, client, lambda event: None)
        running.start()
        gepa_driver.run(running)
        return setup, conclude(setup, running, client, started)


def null_run(seed: int, fail_share: float) -> Result:
    """A run in which no rubric or pass mark is truly better."""
    world = World(seed, fail_share=fail_share)
    _, record = search(world.contest(), _SIMULATED, Tally(_asking(Simulator(world, deaf=True))))
    return {
        "outcome": record.outcome,
        "basis": record.comparison.basis,
        "changed": record.tuned.rubric != record.baseline.rubric,
        "gain": round(record.comparison.gain, 4),
    }


def ablation_run(seed: int, *, labels_only: bool) -> Result:
    """A run whose winner is then scored with the rationales and the Meta-Judge, either way."""
    world = World(seed)
    ask = _asking(Simulator(world))
    setup, record = search(world.contest(), _SIMULATED, Tally(ask), labels_only=labels_only)
    problem = setup.problem
    assessor = Assessor(ask, problem.options.endpoint("meta_judge"), problem.reason_pairs)
    judged = assessor.assess([(spec, setup.holdout) for spec in (record.baseline, record.tuned)])
    before, after = (measure(one, problem.criterion, reasons=assessor.reasons) for one in judged)
    return {
        "outcome": record.outcome,
        "search_tokens": record.iterations[-1].usage.tokens,
        "start_error": round(1 - (before.balanced_accuracy or 0), 4),
        "error": round(1 - (after.balanced_accuracy or 0), 4),
        "start_reasoning_agreement": before.reasoning_agreement,
        "reasoning_agreement": after.reasoning_agreement,
    }


def _asking(simulator: Simulator) -> Ask:
    def reply(request: Request) -> Reply:
        completion = simulator.complete(request_body(request))
        text, usage = completion["choices"][0]["message"]["content"], completion["usage"]
        return Reply(text, "stop", (), usage["prompt_tokens"], usage["completion_tokens"])

    return lambda requests: list(map(reply, requests))
