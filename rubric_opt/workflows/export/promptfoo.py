"""A promptfoo config that sends the judge's own messages."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from rubric_opt.data.columns import names_for
from rubric_opt.data.labels import Output
from rubric_opt.models.address import base_url, key_variable
from rubric_opt.models.wire import Dialect, request_body
from rubric_opt.roles.adapter import as_data
from rubric_opt.roles.judge import JudgeProgram
from rubric_opt.serving.exported import ExportedJudge

# The first character of anything that promptfoo would run as Nunjucks or load from elsewhere.
_ACTIVE = re.compile(r"\{(?=[{%#])|#(?=\})|^f(?=ile://)|^p(?=ackage:)")
_PYTHON_ASSERTION = """\
from rubric_opt.serving.exported import promptfoo_result
return promptfoo_result(json.loads(json.loads(output)), context["config"]["judge"])
"""


def config_text(exported: ExportedJudge, dialect: Dialect | None, rows: Iterable[Output]) -> str:
    """The config, with a test for each row. With no dialect, the assertion runs in Python."""
    spec = exported.spec
    assertion = _llm_rubric(exported, dialect) if dialect else _python(exported)
    shown = spec.task.judged_field
    config: dict[str, Any] = {
        "description": exported.title,
        "prompts": [f"{{{{ ({shown}_json | load) if {shown}_json else {shown} }}}}"],
        "providers": ["echo"],
        "defaultTest": {
            "assert": [assertion | {"metric": spec.criterion, "transform": _transform(exported)}]
        },
    }
    if spec.endpoint.embedded:
        # promptfoo starts a Python for each assertion, and each loads the model.
        config["evaluateOptions"] = {"maxConcurrency": 1}
    if tests := [_test(row) for row in rows]:
        config["tests"] = tests
    body: str = yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10**6)
    return (
        f"# Written by `rubric-opt export promptfoo`: {exported.title}.\n"
        "# It keeps judging as this version; export again after a promotion or a rollback.\n"
        f"{body}"
    )


def _llm_rubric(exported: ExportedJudge, dialect: Dialect) -> dict[str, Any]:
    spec = exported.spec
    # The judge's own request, with a slot wherever it puts a field. No rubric holds a tab.
    slots = {name: f"\t{name}" for name in spec.task.fields}
    body = request_body(JudgeProgram(spec).request(slots), dialect)
    system, user = (
        message | {"content": _as_template(message["content"])} for message in body.pop("messages")
    )
    for name, slot in slots.items():
        filled = f"{{{{ (output | load).{name} | dump }}}}"
        user["content"] = user["content"].replace(as_data(slot), filled)
    return {
        "type": "llm-rubric",
        "value": exported.title,
        "threshold": spec.rubric.pass_mark,
        "rubricPrompt": [system, user],
        "provider": {
            "id": f"openai:chat:{body.pop('model')}",
            "config": {
                "apiBaseUrl": base_url(spec.endpoint),
                # Named, so that OPENAI_API_KEY never goes to someone else's server.
                "apiKeyEnvar": key_variable(spec.endpoint),
                "apiKeyRequired": False,
                "showThinking": False,
                "omitDefaults": True,
                "passthrough": body,
            },
        },
    }


def _python(exported: ExportedJudge) -> dict[str, Any]:
    judge = _inert_json(exported.model_dump(mode="json"), indent=2)
    return {"type": "python", "value": _PYTHON_ASSERTION, "config": {"judge": judge}}


def _transform(exported: ExportedJudge) -> str:
    """JavaScript that finds each field under the names that label files may give it."""
    fields = {
        field: list(dict.fromkeys([exported.columns.get(field) or field, field, *names_for(field)]))
        for field in exported.spec.task.fields
    }
    if "output" in fields:
        fields["output"] = []  # It comes from the provider, never from a var.
    script = Path(__file__).with_name("promptfoo_item.js").read_text(encoding="utf-8")
    return f"const fields = {_inert_json(fields)};\n{script}"


def _test(row: Output) -> dict[str, Any]:
    description = _inert_json(row.id) if _ACTIVE.search(row.id) else row.id
    return {"description": description, "vars": _variables(row.fields)}


def _variables(fields: Mapping[str, str]) -> dict[str, str]:
    """Text that promptfoo would run, load or trim goes in `NAME_json`, which it leaves alone."""
    return dict(
        (f"{name}_json", _inert_json(text))
        if _ACTIVE.search(text) or text.endswith("\n")
        else (name, text)
        for name, text in fields.items()
    )


def _as_template(text: str) -> str:
    """Nunjucks that renders as exactly this text."""
    return _ACTIVE.sub(lambda found: f'{{{{ "{found[0]}" }}}}', text)


def _inert_json(value: object, indent: int | None = None) -> str:
    """JSON in which Nunjucks finds nothing to do."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class _Dumper(yaml.SafeDumper):
    """Quotes all but words: promptfoo reads YAML 1.2, where `1e3` and `0o7` are numbers."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        if re.fullmatch(r"[A-Za-z][\w-]*", data, re.ASCII):
            return super().represent_str(data)
        as_block = "\n" in data.strip() and data.replace("\n", "").isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if as_block else '"')


_Dumper.add_representer(str, _Dumper.represent_str)
