"""An event loop in a thread of its own, so that any thread or loop can make calls."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any


class Background:
    """Runs coroutines until it is stopped."""

    def __init__(self, clean_up: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._loop = asyncio.new_event_loop()
        self._clean_up = clean_up
        self._thread = threading.Thread(target=self._run, name="rubric-opt", daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        """False once stopped, and in a forked child, which inherits no threads."""
        return self._thread.is_alive()

    def submit(self, coroutine: Coroutine[Any, Any, None]) -> Future[None]:
        """Start a coroutine; cancelling the future cancels it."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def stop(self) -> None:
        """Cancel what is running, clean up, and end the thread."""
        if self.alive:
            self._loop.call_soon_threadsafe(self._loop.stop)
            if threading.current_thread() is not self._thread:
                # Not for ever: a finalizer may get here while it holds a lock that the loop needs.
                self._thread.join(timeout=2)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.get_loop().run_forever()
            for task in asyncio.all_tasks(self._loop):
                task.cancel()
            runner.run(self._clean_up())
