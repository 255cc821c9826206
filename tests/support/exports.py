"""A signed judge with awkward text in and around it, for tests of its exports."""

import json
import zlib
from pathlib import Path

from typer.testing import CliRunner

from rubric_opt import Judge
from rubric_opt.cli.app import app
from rubric_opt.core.endpoint import Endpoint
from rubric_opt.releases.workspace import Workspace
from tests.support.runs import NAME, made_up_run, make_live

KEY = "canary-key-5f1e9c"
PASS_MARK = 0.7
RUBRIC = (
    'file://rubric.txt is no file. Fail "vague" text, {{ output }}, {{ env.HOME }} or {% raw %}.\n'
    "  - {# 具体的 #} \\n {{{ #} {% endraw %} $& are text."
)
TEXTS = (
    'She said "go" \\ and {left}.\nSecond line\ttabbed',
    "{{ 7*7 }} {{ env.HOME }} {{input}} {% if x %} {# #}",
    "file://promptfooconfig.yaml",
    "package:left-pad:default",
    '{ "score" : 1.0,\n  "pass": true }',
    '"quoted"',
    "ends in newlines\n\n",
    "  Windows\r\nlines \x85\u2028\x1b\x7f 具体的 🎬 ",
    "1e3",
    "null",
    "",
)
SCORES = (0.0, 0.5, 0.6999, PASS_MARK, 1.0)
ROWS = [
    *({"input": a, "output": b} for a, b in zip(reversed(TEXTS), TEXTS, strict=True)),
    *({"input": "Why?", "output": f"score {score}"} for score in SCORES),
    {"input": "Why?", "output": "unusable"},
]


def respond(body):
    """A reason that changes with any byte of the messages, and the score that the row names."""
    checksum = zlib.crc32(json.dumps(body["messages"]).encode())
    output = json.loads(body["messages"][1]["content"])["output"]
    if output == "unusable":
        return "I would rather not say."
    named = output.startswith("score ")
    return {"reason": f"Saw {checksum}.", "score": float(output[6:]) if named else checksum % 2}


def sign(url: str | None, model="openai/judge-a", settings="", mark=PASS_MARK) -> None:
    """Make a new version live in the current folder."""
    home = Workspace()
    folder = home.program_dir(NAME)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "criterion.toml").write_text(settings, encoding="utf-8")
    (folder / "rubric.md").write_text(RUBRIC, encoding="utf-8")
    record = made_up_run(home, f"Rule for mark {mark}.")
    endpoint = Endpoint(model=model, base_url=url)
    tuned = record.tuned.with_rubric(record.tuned.rubric.with_mark(mark))
    tuned = tuned.model_copy(update={"endpoint": endpoint})
    make_live(home, record.model_copy(update={"tuned": tuned}))


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def export(target, out, *options):
    return cli("export", target, "--criterion", NAME, "--out", out, *options)


def exported(target, out, *options) -> Path:
    """Export, and return what the other tool opens."""
    result = export(target, out, "--json", *options)
    assert result.exit_code == 0, result.output
    return Path(json.loads(result.stdout)["path"]).resolve()


def live_verdicts(rows=ROWS):
    with Judge.load(NAME) as judge:
        return judge.many(rows)


def rows_file(rows=ROWS) -> Path:
    path = Path("rows.jsonl")
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path
