"""Small requests to a scripted server, for tests of the client."""

from collections.abc import Iterable
from typing import Any

from rubric_opt.core.endpoint import Endpoint
from rubric_opt.models.request import Request

SCHEMA = {
    "type": "json_schema",
    "json_schema": {
        "name": "verdict",
        "strict": True,
        "schema": {
            "type": "object",
            "properties": {"score": {"type": "number"}},
            "required": ["score"],
            "additionalProperties": False,
        },
    },
}


def questions(
    url: str | None, texts: Iterable[object], model: str = "openai/scripted", **settings: Any
) -> list[Request]:
    """One request for each text; `settings` are the endpoint's."""
    endpoint = Endpoint(model=model, base_url=url, **settings)
    return [Request("judge", endpoint, "Answer in JSON.", str(text), 50, SCHEMA) for text in texts]


def echo(body: dict[str, Any]) -> str:
    """Answer with the user's message."""
    return body["messages"][-1]["content"]
