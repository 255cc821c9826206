"""A client for a job whose size can be forecast."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

from rubric_opt.core.endpoint import ModelOptions
from rubric_opt.models.budget import Budget
from rubric_opt.models.client import Client
from rubric_opt.releases.stored import keep_state_out_of_git
from rubric_opt.releases.workspace import Workspace

OnProgress = Callable[[int, int], None]
"""Takes the calls that are done, and how many are expected."""


def counted_client(
    workspace: Workspace,
    options: ModelOptions,
    expected: int,
    on_progress: OnProgress | None,
    *,
    fresh: bool = False,
    budget: Budget | None = None,
    batch_dir: str | Path | None = None,
) -> Client:
    """A client on the workspace's cache that reports each reply."""
    keep_state_out_of_git(workspace)
    replies = count(1)

    def report() -> None:
        if on_progress:
            done = next(replies)
            # A job may outlast its forecast, and should not look finished meanwhile.
            on_progress(done, expected if done <= expected else done + expected // 20)

    return Client(
        cache=workspace.cache,
        fresh=fresh,
        concurrency=options.concurrency,
        budget=budget,
        prices=options.prices,
        batch_dir=workspace.path(batch_dir) if batch_dir else None,
        on_reply=report,
    )
