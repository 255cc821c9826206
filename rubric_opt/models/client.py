"""The one path to a model, for every role."""

import asyncio
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from rubric_opt.core.endpoint import DEFAULT_CONCURRENCY, Role
from rubric_opt.core.errors import BudgetError
from rubric_opt.core.imports import without_collection
from rubric_opt.core.usage import Usage
from rubric_opt.models.background import Background
from rubric_opt.models.batch import BatchWave
from rubric_opt.models.batch_folder import BatchFolder
from rubric_opt.models.budget import Budget, Spend
from rubric_opt.models.cache import Cache
from rubric_opt.models.meter import Meter
from rubric_opt.models.negotiation import Dialects
from rubric_opt.models.prices import Price, Prices
from rubric_opt.models.request import Reply, Request
from rubric_opt.models.wave import EMBEDDED_CHUNK, Wave

if TYPE_CHECKING:
    from rubric_opt.models.hosted import Hosted

T = TypeVar("T")

# How many jobs may finish ahead of a slow one before a stream waits for it.
_MOST_JOBS_AHEAD = 4096


class Client:
    """Answers requests from the cache, a server, the embedded model or batch files.

    It is cheap to make and safe to share between threads. `cache` is a folder, which `fresh`
    writes to but does not read. `on_reply` is called once for each answered request, from any
    thread.
    """

    def __init__(
        self,
        *,
        cache: Path | None = None,
        fresh: bool = False,
        concurrency: int | None = None,
        budget: Budget | None = None,
        prices: Mapping[str, Price] | None = None,
        batch_dir: Path | None = None,
        on_reply: Callable[[], None] | None = None,
    ) -> None:
        budget = budget or Budget()
        store = Cache(cache, fresh=fresh)
        price_list = Prices(prices, required=budget.max_cost is not None)
        self._meter = Meter(store, budget, price_list, Dialects(store), on_reply)
        self._concurrency = concurrency or DEFAULT_CONCURRENCY
        self._batch_folder = BatchFolder(batch_dir) if batch_dir else None
        self._lock = threading.Lock()
        self._online: tuple[Background, Hosted] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release connections and files; a later call opens them again."""
        with self._lock:
            if self._online:
                self._online[0].stop()
                self._online = None
        self._meter.cache.close()
        self._meter.budget.close()

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        """The replies to one wave, in order. Nothing is sent unless all of it fits the budget."""
        with self._wave() as wave:
            return [future.result() for future in _start(wave, requests)]

    async def ask_async(self, requests: Sequence[Request]) -> list[Reply]:
        """`ask`, without blocking the caller's event loop."""
        with self._wave() as wave:
            futures = await asyncio.to_thread(_start, wave, requests)
            return [await asyncio.wrap_future(future) for future in futures]

    def stream(
        self, jobs: Iterable[tuple[T, Sequence[Request]]]
    ) -> Iterator[tuple[T, list[Reply]]]:
        """Each job's tag and replies, in order, reading only a little way ahead."""
        window: deque[tuple[T, list[Future[Reply]]]] = deque()

        def oldest() -> tuple[T, list[Reply]]:
            tag, futures = window.popleft()
            return tag, [future.result() for future in futures]

        with self._wave() as wave:
            for tag, requests in jobs:
                futures = wave.add(requests)
                if not wave.suspended:
                    window.append((tag, futures))
                full = len(window) >= _MOST_JOBS_AHEAD
                wave.send(embedded_at_least=1 if full else EMBEDDED_CHUNK)
                wave.wait_until_fewer_than(2 * self._concurrency)
                if full:
                    yield oldest()
                while window and all(future.done() for future in window[0][1]):
                    yield oldest()
            wave.send()
            while window:
                yield oldest()
            wave.finish()

    def usage(self) -> dict[Role, Usage]:
        """By role: all that the ledger holds, and this client's cached calls."""
        cached = self._meter.cached_calls
        return {role: paid.usage(cached[role]) for role, paid in self._meter.budget.spent().items()}

    def total_usage(self) -> Usage:
        """All roles together."""
        return Usage.total(self.usage().values())

    def worst_case(self, requests: Iterable[Request]) -> Usage:
        """The most that sending each request once can cost, whatever the cache holds."""
        return Spend.total(map(self._meter.worst_case, requests)).usage()

    def estimate(self, requests: Iterable[Request]) -> Usage:
        """What the requests will probably cost, whatever the cache holds. No model is called."""
        return Spend.total(map(self._meter.estimate, requests)).usage()

    def affords(self, usage: Usage) -> bool:
        """Whether this much more fits under the caps, beside what is reserved."""
        try:
            self._meter.budget.admit(Spend.of(usage))
        except BudgetError:
            return False
        return True

    def reserving(self, usage: Usage) -> AbstractContextManager[None]:
        """Hold back this much of the caps, for calls that come after the block."""
        return self._meter.budget.holding(Spend.of(usage))

    def _wave(self) -> Wave:
        folder = self._batch_folder
        return Wave(self._meter, self._hosted, BatchWave(folder, self._meter) if folder else None)

    def _hosted(self) -> tuple[Background, "Hosted"]:
        with self._lock:
            if not (self._online and self._online[0].alive):
                with without_collection():
                    from rubric_opt.models.hosted import Hosted

                hosted = Hosted(self._meter, self._concurrency)
                self._online = Background(hosted.close), hosted
                weakref.finalize(self, self._online[0].stop)
            return self._online


def _start(wave: Wave, requests: Sequence[Request]) -> list[Future[Reply]]:
    futures = wave.add(requests)
    wave.admit()
    wave.finish()
    return futures
