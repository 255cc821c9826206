"""Reading what a chat request asks for, and writing a reply in the form that it wants."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal

Body = dict[str, Any]
Kind = Literal["verdict", "reason_match", "reflection"]

_DSPY_OUTPUTS = re.compile(r"Your output fields are:\n((?:\d+\. `\w+`.*\n)+)")


def texts(body: Body) -> list[str]:
    """Each message's text."""
    contents = (message["content"] for message in body["messages"])
    return [c if isinstance(c, str) else "".join(part["text"] for part in c) for c in contents]


def wanted_fields(body: Body) -> list[str]:
    """The reply's fields, from the schema or DSPy's preamble; none for free text."""
    if schema := body.get("response_format", {}).get("json_schema"):
        return list(schema["schema"]["properties"])
    listed = _DSPY_OUTPUTS.search(texts(body)[0])
    return re.findall(r"^\d+\. `(\w+)`", listed[1], re.MULTILINE) if listed else []


def kind_of(body: Body) -> Kind:
    """Anything that neither judges an item nor compares reasons is a reflection."""
    fields = set(wanted_fields(body))
    if fields & {"score", "label", "result"}:
        return "verdict"
    return "reason_match" if "same" in fields else "reflection"


def written(body: Body, values: Mapping[str, Any]) -> str:
    """The wanted fields as JSON, or in the XML of DSPy's default adapter."""
    fields = {name: values[name] for name in wanted_fields(body)}
    if "response_format" in body or "JSON object" in texts(body)[-1]:
        return json.dumps(fields)
    return "\n\n".join(f"<{name}>\n{value}\n</{name}>" for name, value in fields.items())
