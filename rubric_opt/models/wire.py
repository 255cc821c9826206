"""The chat-completions body of a request, in the dialect that its server speaks."""

import json
import re
from typing import Any, NamedTuple

from rubric_opt.core.endpoint import Endpoint
from rubric_opt.models.address import OPENAI_URL, base_url
from rubric_opt.models.request import Request

SCHEMA, ANY_JSON, PLAIN_TEXT = range(3)
THINKING_ROOMS = (4096, 16384)
"""Tokens added for a model that thinks: at first, and when that was too few."""

_OPENAI_REASONER = re.compile(r"o\d|gpt-[5-9]")
_ALWAYS_THINKS = re.compile(r"o\d|gpt-5($|-(?!chat))")


class Dialect(NamedTuple):
    """How far a server needs requests to depart from the usual; each field only grows."""

    no_temperature: int = False
    no_seed: int = False
    max_completion_tokens: int = False
    output: int = SCHEMA
    thinking_room: int = 0

    @classmethod
    def expected(cls, endpoint: Endpoint) -> "Dialect":
        """What is known before the server has said anything."""
        thinks = bool(_ALWAYS_THINKS.match(endpoint.name))
        asked_to_think = endpoint.reasoning_effort not in (None, "none")
        # Others get `max_tokens`: a server that ignored the newer name would write without limit.
        openai = base_url(endpoint) == OPENAI_URL or bool(_OPENAI_REASONER.match(endpoint.name))
        return cls(
            no_temperature=thinks,
            max_completion_tokens=openai,
            thinking_room=THINKING_ROOMS[0] if thinks or asked_to_think else 0,
        )

    def joined(self, other: "Dialect") -> "Dialect":
        """The dialect that makes the allowances of both."""
        return Dialect(*map(max, self, other))


def reply_room(request: Request, dialect: Dialect) -> int:
    """The most tokens that the model may write, thinking included."""
    return request.endpoint.max_tokens or request.max_tokens + dialect.thinking_room


def request_body(request: Request, dialect: Dialect | None = None) -> dict[str, Any]:
    """The body for live calls, batch files and exports alike."""
    endpoint = request.endpoint
    dialect = dialect or Dialect.expected(endpoint)
    limit = "max_completion_tokens" if dialect.max_completion_tokens else "max_tokens"
    body: dict[str, Any] = {
        "model": endpoint.name,
        "messages": request.messages,
        limit: reply_room(request, dialect),
    }
    if not dialect.no_temperature:
        body["temperature"] = endpoint.temperature
    if request.sample and not dialect.no_seed:
        body["seed"] = request.sample
    if endpoint.reasoning_effort:
        body["reasoning_effort"] = endpoint.reasoning_effort
    if request.response_format and dialect.output == SCHEMA:
        body["response_format"] = dict(request.response_format)
    elif request.response_format and dialect.output == ANY_JSON:
        body["response_format"] = {"type": "json_object"}
    return body


def encode(value: object) -> bytes:
    """JSON as UTF-8. Half of a surrogate pair, which servers refuse, becomes a question mark."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")
