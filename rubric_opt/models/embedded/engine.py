"""The embedded engine's entry: loads each model once, and lets one caller at a time use it."""

import functools
import os
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from more_itertools import map_reduce

from rubric_opt.core.errors import InputError, ModelUnavailableError
from rubric_opt.models.request import Reply, Request

if TYPE_CHECKING:
    from rubric_opt.models.embedded.chat import ChatModel

_lock = threading.Lock()


def answer(requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
    """Each request's position with its reply, as they finish."""
    by_model = map_reduce(range(len(requests)), lambda index: requests[index].endpoint.name)
    with _lock:
        for name, indices in by_model.items():
            for position, reply in _load(name).answer([requests[index] for index in indices]):
                yield indices[position], reply


@functools.cache
def _load(name: str) -> "ChatModel":
    # Threads that spin while they wait make torch ten times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        from rubric_opt.models.embedded.chat import ChatModel
    except ImportError as error:
        raise InputError(
            f'The embedded model needs {error.name}: run `pip install ".[local]"` in a clone of '
            "rubric-opt, or name a hosted model with --model openai/NAME."
        ) from error
    try:
        return ChatModel(name)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelUnavailableError(f"Could not load local/{name}: {cause}") from error
