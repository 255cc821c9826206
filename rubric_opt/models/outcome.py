"""What a server's response means: a reply, or a kind of failure."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from rubric_opt.models.address import quotable, without_key
from rubric_opt.models.request import Finish, Reply, Request
from rubric_opt.models.thinking import final_answer

Kind = Literal[
    "unreachable", "passing", "throttled", "key", "quota", "missing", "too_long", "refusal", "bad"
]
"""`passing` may work next time; `bad` is a complaint about the request with no known cause."""

_QUOTA = re.compile(r"insufficient[ _](quota|credit|balance)|billing_(hard|not)|credit balance")
_KEY = re.compile(r"(invalid|incorrect|valid)[ _]api[ _]key|api key not valid")
_MISSING = re.compile(r"model_not_found|(invalid|unknown) model|not a valid model")
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|max(imum)?.model.len|(prompt|input) is too long"
    r"|string_above_max_length|exceeds the maximum number of tokens|request too large"
    r"|max_(completion_)?tokens'? is too large"
)
_FILTERED = re.compile(r"content[ _](filter|policy|management)|invalid_prompt")
_OUTPUT_FORMAT = re.compile(r"response_format|json_schema|json_object")
_BY_STATUS: dict[int, Kind] = {
    **dict.fromkeys((301, 302, 303, 307, 308, 404, 405, 410), "missing"),
    **dict.fromkeys((401, 403, 407), "key"),
    **dict.fromkeys((408, 409, 425), "passing"),
    402: "quota",
    413: "too_long",
}
_GATEWAY_TIMEOUTS = (504, 524)
_MOST_TOKENS = 10**8
_CUT_OFF = "The reply was cut off; raise max_tokens."


@dataclass(frozen=True, slots=True)
class Completion:
    """A reply, and whether the model thought before it."""

    reply: Reply
    thought: bool


@dataclass(frozen=True, slots=True)
class Failure:
    """An attempt that brought no reply."""

    kind: Kind
    message: str
    status: int = 0
    maybe_billed: bool = False
    retry_after: float = 0.0


Outcome = Completion | Failure


def read_response(request: Request, status: int, payload: Any) -> Outcome:
    """Interpret a status and its body, which is parsed JSON or else text."""
    # OpenAI reports a model that thought until its room was used up as a bad request.
    if status == 400 and "model output limit was reached" in str(payload):
        return Completion(Reply(_CUT_OFF, "length"), thought=True)
    if status != 200:
        return _failure(request, status, payload)
    try:
        return _completion(request, payload)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        # Gateways report an upstream error inside a 200.
        error = payload.get("error") if isinstance(payload, dict) else None
        code = error.get("code") if isinstance(error, dict) else None
        if isinstance(code, int) and code >= 400:
            return _failure(request, code, payload)
        message = quotable(f"not a chat completion: {payload!r}", request.endpoint)
        return Failure("passing", message, status, maybe_billed=True)


def _completion(request: Request, payload: Any) -> Completion:
    choice, usage = payload["choices"][0], payload.get("usage") or {}
    message, reason = choice["message"], choice.get("finish_reason")
    if reason in ("error", "abort"):
        raise ValueError(reason)
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    answer = final_answer(content)
    prompt, written = _token_counts(usage)
    finish: Finish = "stop"
    text = answer or ""
    if message.get("refusal") or reason in ("content_filter", "refusal"):
        finish, text = "refusal", message.get("refusal") or "The server's filter held it back."
    elif _prompt_was_cut(request, prompt):
        finish, text = "too_long", f"The server read only {prompt} tokens of the prompt."
    elif answer is None or reason == "length":
        finish, text = "length", _CUT_OFF
    thought = bool(
        answer != content
        or not content.strip()
        or message.get("reasoning_content")
        or message.get("reasoning")
        or (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    )
    text = without_key(text, request.endpoint).encode(errors="replace").decode()
    return Completion(Reply(text, finish, (), prompt, written), thought)


def _token_counts(usage: Any) -> tuple[int, int]:
    """Tokens read and written. Impossible counts are no counts, so the worst case is charged."""
    counts = [float(usage.get(f"{part}_tokens") or 0) for part in ("prompt", "completion", "total")]
    if not all(0 <= count <= _MOST_TOKENS for count in counts):
        return 0, 0
    prompt, written, total = map(int, counts)
    # Some servers count thinking in the total alone.
    return prompt, max(written, total - prompt)


def _prompt_was_cut(request: Request, tokens: int) -> bool:
    """Ollama trims a prompt to its window, or half of it, silently; the count gives it away."""
    fills_a_window = tokens >= 2047 and (tokens + 1) % 2048 <= 5
    return fills_a_window and len(request.system) + len(request.user) > 6 * tokens


def _failure(request: Request, status: int, payload: Any) -> Failure:
    error = payload.get("error") or payload if isinstance(payload, dict) else payload
    if isinstance(error, dict) and error.get("message"):
        labels = [str(error[name]) for name in ("code", "param") if error.get(name)]
        text = f"{error['message']} ({', '.join(labels)})" if labels else str(error["message"])
    else:
        text = error if isinstance(error, str) else json.dumps(error)
    message = quotable(f"HTTP {status}: {text}", request.endpoint)
    kind = _kind(status, text[:2000].lower())
    return Failure(kind, message, status, maybe_billed=status in _GATEWAY_TIMEOUTS)


def _kind(status: int, text: str) -> Kind:
    if _QUOTA.search(text):
        return "quota"
    if status == 429:
        return "too_long" if "request too large" in text else "throttled"
    if status in (400, 403) and _FILTERED.search(text):
        return "refusal"
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    # Small servers answer 500 to what is really a bad request.
    if status > 501 or status < 400:
        return "passing"
    causes: dict[Kind, re.Pattern[str]] = {
        "too_long": _TOO_LONG,
        "key": _KEY,
        "missing": _MISSING,
        "bad": _OUTPUT_FORMAT,
    }
    otherwise: Kind = "bad" if status < 500 else "passing"
    return next((kind for kind, sign in causes.items() if sign.search(text)), otherwise)
