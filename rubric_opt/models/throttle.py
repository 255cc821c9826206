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

    def lower(self, sent_at: float) -> None:
        """Halve the limit, once for all the requests that were sent under the old one."""
        if sent_at >= self._lowered_at:
            self._limit = max(1.0, self._limit / 2)
            self._lowered_at = time.monotonic()

    def recover(self) -> None:
        """Raise the limit a little."""
        self._limit = min(self._most, self._limit + _GROWTH_PER_REPLY)
