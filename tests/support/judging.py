"""A scripted judge whose scores are written in the items, and a way to run `judge`."""

import json
import re
from pathlib import Path
from typing import Any

from typer.testing import CliRunner, Result

from rubric_opt.cli.app import app
from tests.support.server import Answer, Body, error


def respond(body: Body) -> Answer:
    """`0.2 b=0.9/why` scores 0.2, but 0.9 with the reason `why` for the model or rubric `b`.

    In place of a score, `garbage` gets an unusable reply and `down` an outage.
    """
    system, user = (message["content"] for message in body["messages"])
    if body["response_format"]["json_schema"]["name"] == "reason_match":
        return {"why": "", "same": False}
    words = json.loads(user)["output"].split()
    own = dict(word.split("=", 1) for word in words if re.match(r"[\w-]+=", word))
    names = [body["model"], *re.findall(r"\w+", system.split("\n\n")[0])]
    score, _, reason = next((own[n] for n in names if n in own), words[0]).partition("/")
    if score == "down":
        return error(401, "No such key.")
    if score == "garbage":
        return "I would rather not say."
    return {"reason": reason or f"scored {score}", "score": float(score)}


def write_items(*items: str | dict[str, Any]) -> None:
    """Write items.jsonl; a string is an output."""
    rows = ({"output": item} if isinstance(item, str) else item for item in items)
    lines = (json.dumps({"id": f"i{number}"} | row) + "\n" for number, row in enumerate(rows))
    Path("items.jsonl").write_text("".join(lines), "utf-8")


def write_criterion(name: str, settings: str) -> None:
    folder = Path("programs", name)
    folder.mkdir(parents=True)
    (folder / "criterion.toml").write_text(settings, "utf-8")
    (folder / "rubric.md").write_text(f"Judge {name}.", "utf-8")


def invoke(*options: str, criterion: str = "specificity", out: str = "out.jsonl") -> Result:
    command = ["judge", "items.jsonl", "--criterion", criterion, "--out", out, *options]
    return CliRunner().invoke(app, command, catch_exceptions=False)


def judged(*options: str, **named: str) -> dict[str, Any]:
    """What a successful `judge --json` prints."""
    result = invoke("--json", *options, **named)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def rows_of(path: str = "out.jsonl") -> list[dict[str, Any]]:
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def column(name: str, path: str = "out.jsonl") -> list[Any]:
    return [row[name] for row in rows_of(path)]
