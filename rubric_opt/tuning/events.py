"""What a run tells its caller while it works."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Event:
    """One line of news."""

    kind: Literal["note", "step", "blocked", "accepted"]
    text: str


OnEvent = Callable[[Event], None]
