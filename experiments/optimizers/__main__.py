"""rubric-opt against other prompt optimizers. Run it from the repository's root.

Each part keeps one line for each finished run, and continues from those when run again; delete
its .jsonl file to start afresh. It ends by writing a table beside that file.
"""

import asyncio
import logging
import os
import re
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from experiments.optimizers import in_process, served, tables
from experiments.optimizers.contest import OURS, Models
from experiments.optimizers.plot import plot
from experiments.optimizers.real_data import read_contest, word_count_auc
from experiments.optimizers.results import Results
from experiments.optimizers.worker import OFFLINE, TOOLS, ToolError
from rubric_opt.core.endpoint import DEFAULT_MODEL, ModelOptions
from rubric_opt.core.errors import InputError
from rubric_opt.models.cache import Cache
from rubric_opt.models.client import Client

RESULTS = Path(__file__).parents[1] / "results"
_NULL_FAIL_SHARES = {"half fail": 0.5, "a fifth fail": 0.2}

Tool = StrEnum("Tool", {name: name for name in TOOLS})  # type: ignore[misc]
Tools = Annotated[list[Tool] | None, typer.Option(help="Only this tool; may be repeated.")]
Seeds = Annotated[int, typer.Option(min=1, help="How many seeds.")]
FirstSeed = Annotated[int, typer.Option(min=0, help="The seed to count from.")]
Out = Annotated[Path, typer.Option(help="The folder of results.")]
Criterion = Annotated[str, typer.Option(help="A bundled one, or one made by `rubric-opt init`.")]
MlflowPython = Annotated[
    Path | None,
    typer.Option(help='The python of an environment with mlflow==3.19.0, "dspy<3.5" and litellm.'),
]

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False)


@app.command()
def simulated(
    tool: Tools = None,
    seeds: Seeds = 20,
    first_seed: FirstSeed = 0,
    mlflow_python: MlflowPython = None,
    out: Out = RESULTS,
) -> None:
    """Every tool's error and tokens, in a simulated world with hidden rules."""
    results = Results(out, "simulated")
    entrants = served.Entrants(_names(tool), range(first_seed, first_seed + seeds), mlflow_python)
    asyncio.run(served.run_simulated(results, entrants, latency=False))
    _report(results, "Simulated model", tables.contest)


@app.command()
def timed(
    tool: Tools = None,
    seeds: Seeds = 20,
    concurrency: Annotated[int, typer.Option(min=1, help="Calls at once, for every tool.")] = 16,
    mlflow_python: MlflowPython = None,
    out: Out = RESULTS,
) -> None:
    """Wall time in that world, at 200 ms a verdict and 2 s a reflection; us and dspy.GEPA."""
    results = Results(out, f"timed_{concurrency}")
    names = _names(tool) if tool else [OURS, "dspy-gepa"]
    entrants = served.Entrants(names, range(seeds), mlflow_python)
    asyncio.run(served.run_simulated(results, entrants, latency=True, concurrency=concurrency))
    _report(results, f"Simulated model with latency, {concurrency} calls at once", tables.timed)


@app.command()
def null(seeds: Seeds = 200, out: Out = RESULTS) -> None:
    """How often we report a gain when no rubric is truly better."""
    results = Results(out, "null")
    for arm, fail_share in _NULL_FAIL_SHARES.items():
        for seed in results.missing(arm, range(seeds)):
            results.add(arm, seed, in_process.null_run(seed, fail_share))
    _report(results, "Simulated model that ignores its rubric", tables.null)


@app.command()
def ablation(seeds: Seeds = 20, first_seed: FirstSeed = 0, out: Out = RESULTS) -> None:
    """Tuning with rationales against --labels-only, in the simulated world."""
    results = Results(out, "ablation")
    for arm, labels_only in {"rationales": False, "labels only": True}.items():
        for seed in results.missing(arm, range(first_seed, first_seed + seeds)):
            results.add(arm, seed, in_process.ablation_run(seed, labels_only=labels_only))
    _report(results, "Simulated model", tables.ablation)


@app.command()
def growth(seeds: Seeds = 3, out: Out = RESULTS) -> None:
    """Our time and memory with 100, 500 and 5,000 labelled items."""
    results = Results(out, "growth")
    asyncio.run(served.run_growth(results, range(seeds)))
    _report(results, "Simulated model without latency", tables.growth)


@app.command()
def embedded(
    criterion: Criterion = "specificity",
    workspace: Path = Path(),
    model: Annotated[str, typer.Option(help="local/HUB_ID_OR_FOLDER")] = DEFAULT_MODEL,
    tool: Tools = None,
    seeds: Seeds = 3,
    first_seed: FirstSeed = 0,
    cache: Annotated[Path, typer.Option(help="Verdicts that all runs share.")] = Path(
        ".rubric-opt/cache"
    ),
    out: Out = RESULTS,
) -> None:
    """Us and the DSPy optimizers on a real embedded model, with one judge program."""
    from experiments.optimizers.embedded import run_ours, run_peer  # Needs torch.

    possible = [name for name in TOOLS if not name.startswith("mlflow")]
    names = _names(tool) if tool else [OURS, "dspy-gepa", "dspy-mipro"]
    if not (model.startswith("local/") and set(names) <= set(possible)):
        raise InputError(f"This part takes a local/ model, and the tools {', '.join(possible)}.")
    base, results = read_contest(workspace, criterion), Results(out, _slug(criterion, model))
    yardsticks = {"word_count_auc": word_count_auc(base)}
    with Client(cache=cache) as client, closing(Cache(cache, fresh=False)) as texts:
        for name in names:
            for seed in results.missing(name, range(first_seed, first_seed + seeds)):
                contest = replace(base, seed=seed)
                if name == OURS:
                    result = run_ours(contest, model, client.ask)
                else:
                    result = run_peer(name, contest, model, client.ask, texts)
                results.add(name, seed, result | yardsticks)
    _report(results, f"{criterion} on {model}", tables.contest)


@app.command()
def hosted(
    model: Annotated[str, typer.Option(help="openai/NAME")],
    base_url: Annotated[str | None, typer.Option(help="Any OpenAI-compatible server.")] = None,
    reflector_model: Annotated[str | None, typer.Option(help="On the same server.")] = None,
    embedding_model: Annotated[str, typer.Option(help="MemAlign's.")] = "text-embedding-3-small",
    temperature: Annotated[float, typer.Option(help="Every tool's judge uses it.")] = 0,
    criterion: Criterion = "specificity",
    workspace: Path = Path(),
    tool: Tools = None,
    seeds: Seeds = 3,
    mlflow_python: MlflowPython = None,
    out: Out = RESULTS,
) -> None:
    """Every tool on your model and labels. No cap: a run is one or two thousand calls."""
    names = [model, reflector_model or model]
    if not all(name.startswith("openai/") for name in names):
        raise InputError("This part takes openai/NAME; for a local/ model, run `embedded`.")
    judge, reflector = (name.removeprefix("openai/") for name in names)
    models = Models("", judge, reflector, embedding_model, temperature)
    endpoint = ModelOptions(model=model, base_url=base_url).endpoint()
    contest, results = read_contest(workspace, criterion), Results(out, _slug(criterion, model))
    entrants = served.Entrants(_names(tool), range(seeds), mlflow_python)
    asyncio.run(served.run_hosted(results, entrants, contest, endpoint, models))
    _report(results, f"{criterion} on {model}", tables.contest)


def _names(tools: list[Tool] | None) -> list[str]:
    return list(map(str, tools or TOOLS))


def _slug(criterion: str, model: str) -> str:
    return re.sub(r"[^\w-]+", "-", f"{criterion}_{Path(model).name}")


def _report(results: Results, subject: str, table: Callable[[tables.Arms], str]) -> None:
    if not (arms := results.by_arm()):
        return
    title = f"{subject}; seeds: {len(next(iter(arms.values())))}"
    text = f"{title}\n\n{table(arms)}\n"
    results.path.with_suffix(".md").write_text(text, "utf-8")
    if table is tables.contest:
        plot(arms, title, results.path.with_suffix(".png"))
    print(text)


if __name__ == "__main__":
    os.environ.update(OFFLINE)
    logging.getLogger("dspy").setLevel(logging.ERROR)
    try:
        app()
    except (InputError, ToolError) as error:
        sys.exit(str(error))
