"""A process that runs one tool for seed after seed, so that it is imported once."""

import asyncio
import importlib
import json
import os
import pickle
import resource
import sys
import tempfile
import urllib.request
from contextlib import chdir
from pathlib import Path
from typing import Self

from experiments.optimizers.contest import OURS, Contest, Models, Result, Trail

TOOLS = {
    OURS: ("ours", "run"),
    "dspy-gepa": ("dspy_peers", "gepa"),
    "dspy-gepa-35": ("dspy_peers", "gepa_with_small_valset"),
    "dspy-mipro": ("dspy_peers", "mipro"),
    "mlflow-gepa": ("mlflow_peers", "gepa"),
    "mlflow-memalign": ("mlflow_peers", "memalign"),
}
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
_NOT_INHERITED = ("OPENAI_", "RUBRIC_OPT_", "MLFLOW_")


class ToolError(Exception):
    """A tool crashed, or returned without having really run."""


class Worker:
    """The parent's end. The tools' own chatter goes to a log, whose end is shown on a crash."""

    def __init__(self, python: Path) -> None:
        self._python = python

    async def __aenter__(self) -> Self:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        self._process = await asyncio.create_subprocess_exec(
            self._python.absolute(),
            *("-P", "-m", __name__),
            env=inherited | OFFLINE | {"PYTHONPATH": str(Path(__file__).parents[2])},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=self._log,
        )
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        if failure and self._process.returncode is None:
            self._process.terminate()
        assert self._process.stdin
        self._process.stdin.close()
        await self._process.wait()
        self._log.close()

    async def run(self, tool: str, contest: Contest, models: Models, *, score: bool) -> Result:
        """One run's costs and, if asked for, its holdout scores."""
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(pickle.dumps((tool, contest, models, score)))
        if line := await self._process.stdout.readline():
            return dict(json.loads(line))
        await self._process.wait()
        self._log.seek(0)
        raise ToolError(f"{tool} failed:\n{self._log.read()[-3000:].decode(errors='replace')}")


def _run(tool: str, contest: Contest, models: Models, score: bool) -> Result:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def counts() -> dict[str, int]:
        with direct.open(f"{models.url}/counts") as response:
            return dict(json.load(response))

    module, function = TOOLS[tool]
    tune = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    trail = Trail(lambda: counts().get("tokens", 0))
    tune(contest, models, trail)
    result: Result = trail.costs() | {"counts": counts(), "peak_mb": _peak_megabytes()}
    if not (trail.tried and result["counts"].get("reflection_calls")):
        raise ToolError(f"It proposed nothing; the server counted {result['counts']}.")
    return result | trail.scores(contest.split("holdout")) if score else result


def _peak_megabytes() -> int:
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // unit


def _serve() -> None:
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        os.environ["DSPY_CACHEDIR"] = folder
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            print(json.dumps(_run(*pickle.load(sys.stdin.buffer))), file=results, flush=True)


if __name__ == "__main__":
    _serve()
