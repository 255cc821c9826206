"""The requests of one call to the client, from the cache to whichever engine serves them."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from typing import TYPE_CHECKING, Self

from more_itertools import chunked

from rubric_opt.core.errors import BudgetError, ModelUnavailableError
from rubric_opt.models.background import Background
from rubric_opt.models.budget import Spend
from rubric_opt.models.cache import request_key
from rubric_opt.models.meter import Meter
from rubric_opt.models.request import Reply, Request

if TYPE_CHECKING:
    from rubric_opt.models.batch import BatchWave
    from rubric_opt.models.hosted import Hosted

EMBEDDED_CHUNK = 64


class Wave:
    """Hands out a future for each request. After one failure, nothing more is sent."""

    def __init__(
        self,
        meter: Meter,
        hosted: Callable[[], tuple[Background, "Hosted"]],
        batch: "BatchWave | None",
    ) -> None:
        self._meter = meter
        self._hosted = hosted
        self._batch = batch
        self._changed = threading.Condition()
        self._open: dict[str, list[Future[Reply]]] = {}
        self._unsent: dict[str, Request] = {}
        self._embedded: dict[str, Request] = {}
        self._running: dict[str, Future[None]] = {}
        self._error: BaseException | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._fail(CancelledError())
        with self._changed:
            running = list(self._running.values())
        for task in running:
            task.cancel()
        if self._batch:
            self._batch.close()

    @property
    def suspended(self) -> bool:
        """Whether some reply has to wait for a batch."""
        return bool(self._batch and self._batch.pending)

    def add(self, requests: Sequence[Request]) -> list[Future[Reply]]:
        """Answer from the cache or from batch results, and queue the rest."""
        return [self._add(request) for request in requests]

    def admit(self) -> None:
        """Raise BudgetError unless everything queued fits at its worst case."""
        queued = [*self._unsent.values(), *self._embedded.values()]
        if queued and self._meter.budget.capped:
            self._meter.budget.admit(Spend.total(map(self._meter.worst_case, queued)))

    def send(self, embedded_at_least: int = 1) -> None:
        """Start the hosted requests; run the embedded ones here, if enough have gathered."""
        if self._unsent:
            background, hosted = self._hosted()
            with self._changed:
                for key, request in self._unsent.items():
                    self._running[key] = background.submit(self._call(hosted, key, request))
            self._unsent = {}
        if len(self._embedded) >= embedded_at_least:
            queued, self._embedded = self._embedded, {}
            for chunk in chunked(queued.items(), EMBEDDED_CHUNK):
                self._run_embedded(chunk)

    def finish(self) -> None:
        """Send all that is queued; in batch mode, write what is pending and raise."""
        self.send()
        if self._batch and self._batch.pending:
            self._batch.suspend()

    def wait_until_fewer_than(self, running: int) -> None:
        """Block while that many hosted requests are unanswered."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._running) < running or self._error)

    def _add(self, request: Request) -> Future[Reply]:
        key = request_key(request)
        future: Future[Reply] = Future()
        # A running future cannot be cancelled from outside, so only this wave settles it.
        future.set_running_or_notify_cancel()
        with self._changed:
            if self._error:
                future.set_exception(self._error)
                return future
            if key in self._open:
                self._open[key].append(future)
                return future
            self._open[key] = [future]
        if reply := self._meter.cache.reply(key):
            self._deliver(key, request, reply, cached=True)
        elif request.endpoint.embedded:
            self._embedded[key] = request
        elif not self._batch:
            self._unsent[key] = request
        elif reply := self._batch.answer(key, request):
            self._deliver(key, request, reply)
        else:
            del self._open[key]
        return future

    async def _call(self, hosted: "Hosted", key: str, request: Request) -> None:
        try:
            self._deliver(key, request, await hosted.answer(request, self._check))
        except asyncio.CancelledError:
            self._fail(ModelUnavailableError("The client was closed during a call."))
        except BaseException as error:
            self._fail(error)

    def _run_embedded(self, chunk: list[tuple[str, Request]]) -> None:
        from rubric_opt.models.embedded.engine import answer

        if self._error:
            return
        budget, call = self._meter.budget, Spend(calls=1)
        charged: list[Request] = []
        refusal = None
        try:
            for _, request in chunk:
                budget.charge({request.role: call})
                charged.append(request)
        except BudgetError as error:
            refusal = error
        unanswered = dict(enumerate(charged))
        try:
            for position, reply in answer(charged):
                request = unanswered.pop(position)
                spend = self._meter.prices.of_reply(request, reply)
                budget.correct(request.role, spend.minus(call))
                self._deliver(chunk[position][0], request, reply)
        finally:
            for request in unanswered.values():
                budget.correct(request.role, Spend(calls=-1))
        if refusal:
            self._fail(refusal)

    def _deliver(self, key: str, request: Request, reply: Reply, *, cached: bool = False) -> None:
        if not cached:
            self._meter.cache.keep(key, reply)
        with self._changed:
            futures = self._open.get(key, [])
            for repeat in range(len(futures)):
                self._meter.answered(request.role, cached=cached or repeat > 0)
            for future in self._open.pop(key, []):
                future.set_result(reply)
            self._running.pop(key, None)
            self._changed.notify_all()

    def _fail(self, error: BaseException) -> None:
        with self._changed:
            self._error = self._error or error
            while self._open:
                for future in self._open.popitem()[1]:
                    future.set_exception(self._error)
            self._changed.notify_all()

    def _check(self) -> None:
        if self._error:
            raise CancelledError
