"""GEPA and MIPRO log an ordinary exception and go on, which would score an outage."""

from collections.abc import Iterator
from contextlib import contextmanager


class _Escape(BaseException):
    def __init__(self, error: Exception) -> None:
        self.error = error


@contextmanager
def escaping() -> Iterator[None]:
    """Inside an optimizer's hook: raise any failure in a form that it cannot catch."""
    try:
        yield
    except Exception as error:
        raise _Escape(error) from error


@contextmanager
def recovering() -> Iterator[None]:
    """Around the optimizer: raise the original failure again."""
    try:
        yield
    except _Escape as escape:
        raise escape.error from None
