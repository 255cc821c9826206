"""Tune a criterion's rubric, or score one that a person wrote. Neither changes what is live."""

import importlib
import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from rubric_opt.core.errors import BudgetError, InputError
from rubric_opt.core.rubric import Rubric
from rubric_opt.data.rows import Source
from rubric_opt.models.budget import Budget
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tracking.runs import Published, publish
from rubric_opt.tracking.store import warm_up
from rubric_opt.tuning.events import Event, OnEvent
from rubric_opt.tuning.plan import Optimizer, SearchSettings
from rubric_opt.tuning.search import Search
from rubric_opt.workflows.counted_client import OnProgress, counted_client
from rubric_opt.workflows.estimate import require_room
from rubric_opt.workflows.tune_result import conclude
from rubric_opt.workflows.tune_setup import Setup, set_up


def tune(
    criterion: str,
    *,
    workspace: str | Path = ".",
    data: Source | None = None,
    optimizer: Optimizer = "gepa",
    labels_only: bool = False,
    rewrite: bool = False,
    seed: int = 0,
    rounds: int | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    batch_dir: str | Path | None = None,
    on_event: OnEvent | None = None,
    on_progress: OnProgress | None = None,
    **models: Any,
) -> Published:
    """Search for a better rubric, test the winner on the holdout, and record the run.

    After an interruption, the same call continues from the cache.
    """
    if optimizer not in get_args(Optimizer):
        raise InputError(f"There is no optimizer {optimizer!r}; use gepa, mipro or rart.")
    if optimizer == "mipro" and batch_dir:
        raise InputError("MIPRO's trials follow one another; use gepa or rart with --batch-dir.")
    settings = SearchSettings(optimizer, labels_only, rewrite, seed, rounds)
    setup = set_up(Workspace(workspace), criterion, data, settings, models)
    require_room(setup, max_calls, max_cost)
    driver = importlib.import_module(f"rubric_opt.tuning.{optimizer}_driver")
    return _run(setup, driver.run, on_event, on_progress, max_calls, max_cost, batch_dir)


def score_rubric(
    criterion: str,
    rubric: Rubric,
    *,
    workspace: str | Path = ".",
    data: Source | None = None,
    seed: int = 0,
    on_event: OnEvent | None = None,
    on_progress: OnProgress | None = None,
    **models: Any,
) -> Published:
    """Fit this rubric's pass mark and test it as a run of its own, with no search."""
    settings = SearchSettings(seed=seed, rounds=0)
    setup = set_up(Workspace(workspace), criterion, data, settings, models, rubric=rubric)
    return _run(setup, lambda search: search.stop("no_search"), on_event, on_progress)


def _run(
    setup: Setup,
    drive: Callable[[Search], None],
    on_event: OnEvent | None,
    on_progress: OnProgress | None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    batch_dir: str | Path | None = None,
) -> Published:
    started, tell = datetime.now(UTC), on_event or (lambda event: None)
    workspace, options = setup.workspace, setup.problem.options
    for note in (*setup.current.notes, *setup.notes):
        tell(Event("note", note))
    if not batch_dir:
        warm_up(workspace)
    unfinished = workspace.state / "unfinished" / setup.key
    budget = Budget(max_calls, max_cost, unfinished / "ledger.db")
    expected = len(setup.forecast.typical()) if on_progress else 0
    with counted_client(
        workspace, options, expected, on_progress, budget=budget, batch_dir=batch_dir
    ) as client:
        search = Search(setup.problem, client, tell)
        tell(Event("step", "Scoring the starting rubric"))
        search.start()
        # Priced after the first wave, which shows how much room a reasoning model takes.
        with client.reserving(client.worst_case(setup.forecast.reserve())):
            try:
                drive(search)
            except BudgetError:
                search.stop("budget")
        tell(Event("step", f"Testing the winner on {len(setup.holdout)} holdout items"))
        record = conclude(setup, search, client, started)
    published = publish(workspace, record)
    shutil.rmtree(unfinished, ignore_errors=True)
    return published
