"""Finding the one JSON answer in a reply."""

import json
import re
from typing import Any

_LINE_START_BRACE = re.compile(r"^(?:```\w*)?[ \t]*\{", re.MULTILINE)


class UnusableReplyError(Exception):
    """A reply holds no answer that can be trusted. The message says why."""


def find_answer(text: str) -> dict[str, Any]:
    """The JSON object that the reply is, or ends with.

    A model may quote a verdict that the judged text planted. So an object inside a sentence is
    never the answer, and neither the first nor the last of two can be preferred.
    """
    opening = _LINE_START_BRACE.search(text)
    if opening is None:
        raise UnusableReplyError("the reply holds no JSON object")
    try:
        answer, end = _DECODER.raw_decode(text, opening.end() - 1)
    except (ValueError, RecursionError) as error:
        raise UnusableReplyError("the reply is not valid JSON") from error
    fenced = text[end:].lstrip().startswith("```")
    if "{" in text[end:] or (text[end:].strip() and not fenced):
        raise UnusableReplyError("the reply goes on after its JSON object")
    return dict(answer)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise UnusableReplyError("the reply gives one key twice")
    # JSON can spell half a character, which could be neither printed nor saved.
    return {
        key: value.encode(errors="replace").decode() if isinstance(value, str) else value
        for key, value in pairs
    }


_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)
