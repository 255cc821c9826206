"""Running tools in their workers, against the counting server."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import aiohttp

from experiments.optimizers.contest import OURS, Contest, Models, Result
from experiments.optimizers.minds import noise_floor
from experiments.optimizers.real_data import word_count_auc
from experiments.optimizers.results import Results
from experiments.optimizers.server import Backend, CountingServer, forwarded, simulated
from experiments.optimizers.simulator import Simulator
from experiments.optimizers.worker import Worker
from experiments.optimizers.world import World
from rubric_opt.core.endpoint import Endpoint
from rubric_opt.core.errors import InputError

_GROWTH_SIZES = (100, 500, 5000)
"""The first shows what imports and MLflow cost at any size."""
_Stage = Callable[[int], tuple[Contest, Backend, Result]]
"""For a seed: the contest, its model, and the yardsticks to store beside the result."""


@dataclass(frozen=True)
class Entrants:
    """Which runs a part should have."""

    tools: Sequence[str]
    seeds: range
    mlflow_python: Path | None

    def python_for(self, tool: str) -> Path:
        """The interpreter that has the tool."""
        if not tool.startswith("mlflow"):
            return Path(sys.executable)
        if self.mlflow_python is None or not self.mlflow_python.is_file():
            raise InputError(
                f"{tool} needs --mlflow-python: the python of an environment with mlflow==3.19.0, "
                '"dspy<3.5" and litellm. Or name the other tools with --tool.'
            )
        return self.mlflow_python


async def run_simulated(
    results: Results, entrants: Entrants, *, latency: bool, **changes: int
) -> None:
    """With latency, for the time alone; without it, for tokens and scores."""

    def stage(seed: int) -> tuple[Contest, Backend, Result]:
        world = World(seed)
        backend = simulated(Simulator(world), latency=latency)
        return replace(world.contest(), **changes), backend, {"floor": noise_floor(world)}

    await _run_all(results, entrants, stage, Models(), score=not latency)


async def run_hosted(
    results: Results, entrants: Entrants, contest: Contest, endpoint: Endpoint, models: Models
) -> None:
    """On a real server."""
    yardsticks = {"word_count_auc": word_count_auc(contest)}
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=600)) as session:
        backend = forwarded(endpoint, session)

        def stage(seed: int) -> tuple[Contest, Backend, Result]:
            return replace(contest, seed=seed), backend, yardsticks

        await _run_all(results, entrants, stage, models, score=True)


async def run_growth(results: Results, seeds: range) -> None:
    """Each run in a new process, since a process has only one peak of memory."""
    for size in _GROWTH_SIZES:
        for seed in results.missing(str(size), seeds):
            world = World(seed, size)
            backend = simulated(Simulator(world), latency=False)
            async with Worker(Path(sys.executable)) as worker, CountingServer(backend) as server:
                result = await worker.run(OURS, world.contest(), Models(server.url), score=False)
            results.add(str(size), seed, result)


async def _run_all(
    results: Results, entrants: Entrants, stage: _Stage, models: Models, *, score: bool
) -> None:
    waiting = {
        tool: (entrants.python_for(tool), seeds)
        for tool in entrants.tools
        if (seeds := results.missing(tool, entrants.seeds))
    }
    for tool, (python, seeds) in waiting.items():
        async with Worker(python) as worker:
            for seed in seeds:
                contest, backend, yardsticks = stage(seed)
                async with CountingServer(backend) as server:
                    served = replace(models, url=server.url)
                    result = await worker.run(tool, contest, served, score=score)
                results.add(tool, seed, result | yardsticks)
