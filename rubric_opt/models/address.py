"""Where an endpoint's requests go, and which key may go with them."""

import os
import re

from pydantic import ValidationError

from rubric_opt.core.endpoint import Endpoint, ModelOptions
from rubric_opt.core.errors import InputError
from rubric_opt.core.record import first_problem

OPENAI_URL = "https://api.openai.com/v1"
_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
# Anything shorter is a placeholder such as "EMPTY", and may well be a word in a reply.
_SHORTEST_SECRET = 8


def base_url(endpoint: Endpoint) -> str:
    """The URL that a hosted endpoint's requests really go to."""
    if endpoint.base_url:
        return endpoint.base_url.rstrip("/")
    try:
        return ModelOptions(base_url=_openai_url()).base_url or OPENAI_URL
    except ValidationError as error:
        raise InputError(f"OPENAI_BASE_URL cannot be used: {first_problem(error)}.") from None


def key_variable(endpoint: Endpoint) -> str:
    """The variable that this endpoint's key is read from."""
    if _setting(endpoint.key_variable) or base_url(endpoint) != _openai_url():
        return endpoint.key_variable
    return "OPENAI_API_KEY"


def credentials(endpoint: Endpoint) -> dict[str, str]:
    """The headers that identify the user to this endpoint; none for a server without keys."""
    variables = {"Authorization": key_variable(endpoint)}
    if base_url(endpoint) == _openai_url():
        variables |= _ACCOUNT_HEADERS
    headers = {}
    for header, variable in variables.items():
        if value := _setting(variable):
            if not (value.isascii() and value.isprintable()):
                raise InputError(f"{variable} holds a character that no key has; set it again.")
            headers[header] = f"Bearer {value}" if header == "Authorization" else value
    return headers


def without_key(text: str, endpoint: Endpoint) -> str:
    """The text, with the endpoint's key blanked wherever a server echoed it."""
    key = _setting(key_variable(endpoint))
    return text.replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else text


def quotable(message: str, endpoint: Endpoint) -> str:
    """A server's error as one short line, without the key or a masked part of it."""
    message = re.sub(r"\bsk-[\w*.-]+|(?<=Bearer )\S+", "[key]", without_key(message, endpoint))
    return " ".join(message.split())[:300].rstrip(".").encode(errors="replace").decode()


def _openai_url() -> str:
    return _setting("OPENAI_BASE_URL").rstrip("/") or OPENAI_URL


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()
