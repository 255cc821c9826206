"""Send fewer requests at once to a server that is struggling."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_GROWTH_PER_REPLY = 0.25


class Throttle:
    """A limit on requests in flight that halves under strain and grows back with each reply."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._in_flight = 0
        self._lowered_at = 0.0
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Wait for a turn."""
        while self._in_flight >= int(self._limit):
            self._freed.clear()
            await self._freed.wait()
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._freed.set()

    def lower(self, sent_at: float, *, rate_limited: bool) -> None:
        """Halve the limit, once for all the requests that were sent under the old one."""
        # Other faults may have nothing to do with load, so they never cost more than half.
        least = 1 if rate_limited else max(1, self._most / 2)
        if sent_at >= self._lowered_at and self._limit > least:
            self._limit = max(least, self._limit / 2)
            self._lowered_at = time.monotonic()

    def recover(self) -> None:
        """Raise the limit a little."""
        self._limit = min(self._most, self._limit + _GROWTH_PER_REPLY)
