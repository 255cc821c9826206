"""Separate a model's final answer from the thinking that it wrote inline."""

import contextlib
import json
import re

_TAG_OR_OBJECT = re.compile(r'</?think>|\{\s*"')
_DECODER = json.JSONDecoder(strict=False)


def final_answer(content: str) -> str | None:
    """What follows the thinking, or None if the thinking never ends.

    Some chat templates open the tag themselves, so a closing tag alone counts. A tag inside a
    JSON object is a quotation, and does not.
    """
    if "think>" not in content:
        return content
    answer: int | None = 0
    position = 0
    while found := _TAG_OR_OBJECT.search(content, position):
        position = found.end()
        if found[0] == "<think>":
            answer = None
        elif found[0] == "</think>":
            answer = position
        else:
            with contextlib.suppress(ValueError, RecursionError):
                _, position = _DECODER.raw_decode(content, found.start())
    if answer is None:
        return None
    return content[answer:].lstrip() if answer else content
