"""A client for a job whose size is known beforehand."""

from collections.abc import Callable
from itertools import count

from rubric_opt.core.endpoint import ModelOptions
from rubric_opt.models.client import Client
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
) -> Client:
    """A client on the workspace's cache that reports each reply."""
    replies = count(1)

    def report() -> None:
        if on_progress:
            done = next(replies)
            on_progress(done, max(done, expected))

    return Client(
        cache=workspace.cache,
        fresh=fresh,
        concurrency=options.concurrency,
        prices=options.prices,
        on_reply=report,
    )
