"""What goes to a model and what comes back, whatever the engine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from rubric_opt.core.endpoint import Endpoint, Role

Finish = Literal["stop", "length", "refusal", "too_long", "rejected"]
"""How a reply ended. `rejected` is a server's lasting refusal of this one request."""


@dataclass(frozen=True, slots=True)
class Request:
    """One call."""

    role: Role
    endpoint: Endpoint
    system: str
    user: str
    max_tokens: int
    """Room for the answer itself; `endpoint.max_tokens` overrides it."""
    response_format: Mapping[str, Any] | None = None
    """OpenAI's `json_schema` form. Hosted engines only."""
    sample: int = 0
    """Tells apart repeated draws of one prompt."""
    reply_start: str = ""
    """Words that the reply continues from. Embedded engine only."""
    choices: tuple[str, ...] = ()
    """Weigh these continuations, and write nothing. Embedded engine only."""

    @property
    def messages(self) -> list[dict[str, str]]:
        """The chat, in OpenAI's form."""
        return [{"role": "system", "content": self.system}, {"role": "user", "content": self.user}]


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's final answer, with any thinking removed. An outage is an exception instead."""

    text: str = ""
    """The answer; unless `finish` is `stop`, whatever explains its absence."""
    finish: Finish = "stop"
    probabilities: tuple[float, ...] = ()
    """Of each of the request's choices; they add up to 1."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
