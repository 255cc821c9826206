"""Separate a model's final answer from the thinking that it wrote inline."""

import json
import re

_TAG_OR_OBJECT = re.compile(r'</?think>|\{\s*"')
_DECODER = json.JSONDecoder(strict=False)
# Each takes a pass over the text, and only a model that is stuck in a loop writes so many.
_MOST_BROKEN_OBJECTS = 500


def final_answer(content: str) -> str | None:
    """What follows the thinking, or None if the thinking never ends.

    Some chat templates open the tag themselves, so a closing tag alone counts. A tag inside a
    JSON object is a quotation, and does not.
    """
    if "think>" not in content:
        return content
    answer: int | None = 0
    position = broken = 0
    while found := _TAG_OR_OBJECT.search(content, position):
        position = found.end()
        if found[0] == "<think>":
            answer = None
        elif found[0] == "</think>":
            answer = position
        else:
            try:
                _, position = _DECODER.raw_decode(content, found.start())
            except (ValueError, RecursionError):
                if (broken := broken + 1) > _MOST_BROKEN_OBJECTS:
                    return None
    if answer is None:
        return None
    return content[answer:].lstrip() if answer else content
