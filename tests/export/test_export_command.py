import json
import shutil
from pathlib import Path

import dspy
import pytest
import yaml

from rubric_opt import RubricOptError
from rubric_opt.core.endpoint import Endpoint
from rubric_opt.models.request import Reply
from tests.support.exports import (
    KEY,
    ROWS,
    cli,
    export,
    exported,
    live_verdicts,
    respond,
    rows_file,
    sign,
)
from tests.support.runs import NAME
from tests.support.server import error

TARGETS = ("promptfoo", "mlflow", "dspy")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assertion_in(config):
    return yaml.safe_load(config.read_text(encoding="utf-8"))["defaultTest"]["assert"][0]


@pytest.mark.parametrize("target", TARGETS)
def test_a_criterion_with_no_live_version_needs_draft(target):
    refused = export(target, "out")
    assert (refused.exit_code, Path("out").exists()) == (2, False)
    assert "--draft" in refused.stderr
    assert "draft, unsigned" in export(target, "out", "--draft").stdout


@pytest.mark.parametrize("target", TARGETS)
def test_an_export_holds_no_key_calls_no_model_and_writes_nowhere_else(target, server, folder):
    sign(server.url)
    Path("pyproject.toml").write_text("[project]")
    Path("uv.lock").write_text(f"index = 'https://user:{KEY}@localhost'")
    before = contents(folder)
    written = contents(exported(target, "out").parent / ("" if target == "promptfoo" else "out"))
    assert written
    assert not any(KEY.encode() in content for content in written.values())
    assert contents(folder) == before | written
    assert server.calls == 0


@pytest.mark.parametrize(
    ("target", "main"),
    [("promptfoo", "promptfooconfig.yaml"), ("mlflow", "MLmodel"), ("dspy", "program.pkl")],
)
def test_only_its_own_unchanged_files_are_replaced(target, main, server):
    sign(server.url)
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    Path("out", main).write_text("mine")
    assert "not from an export" in export(target, "out").stderr
    assert set(contents("out").values()) == {b"mine"}

    Path("out", main).unlink()
    exported(target, "out")
    first = Path("out", main).read_bytes()
    sign(server.url, mark=0.4)
    exported(target, "out")
    assert Path("out", main).read_bytes() != first
    assert Path("out/notes.txt").read_text() == "mine"

    Path("out", main).write_bytes(first + b"# edited")
    before = contents("out")
    assert "was changed after" in export(target, "out").stderr
    assert contents("out") == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("langchain", "out"), "choose promptfoo, mlflow, dspy"),
        (("mlflow", "out", "--exact"), "are for promptfoo"),
        (("dspy", "mine.txt"), "is a file"),
        (("promptfoo", "mine.txt"), "is a file"),
        (("promptfoo", "link.yaml"), "not from an export"),
        (("promptfoo", "out", "--data", "absent.csv"), "absent.csv"),
    ],
)
def test_bad_input_gets_one_line_and_nothing_is_written(arguments, message, folder):
    Path("mine.txt").write_text("mine")
    Path("link.yaml").symlink_to("mine.txt")
    before = contents(folder)
    result = export(*arguments, "--draft")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr
    assert contents(folder) == before


def test_another_model_than_the_signed_one_is_stated(server):
    sign(server.url)
    result = export("promptfoo", "a.yaml", "--model", "openai/other", "--json")
    assert json.loads(result.stdout)["signed"] is False
    assert "not openai/other" in result.stderr
    assert "version 1, unsigned" in assertion_in(Path("a.yaml"))["value"]


def test_a_server_named_in_the_environment_is_written_down(server, monkeypatch):
    sign(None)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    program = dspy.load(exported("dspy", "out"), allow_pickle=True)
    assert program.spec.endpoint == Endpoint(model="openai/judge-a", base_url=server.url)


def test_promptfoo_gets_what_the_server_was_found_to_accept(server):
    def judge_once(unsupported):
        server.respond = lambda body: (
            error(400, f"Unsupported: {unsupported}") if unsupported in body else respond(body)
        )
        shutil.rmtree(".rubric-opt/cache", ignore_errors=True)
        judged = cli("judge", rows_file(ROWS[:1]), "--criterion", NAME, "--out", "v.jsonl")
        assert judged.exit_code == 0, judged.output
        return assertion_in(exported("promptfoo", "out"))

    sign(server.url)
    assert "temperature" not in judge_once("temperature")["provider"]["config"]["passthrough"]
    assert judge_once("response_format")["type"] == "python"


def test_an_embedded_judge_gets_the_python_assertion():
    sign(None, "local/some-model")
    assert assertion_in(exported("promptfoo", "out"))["type"] == "python"


def test_the_dspy_program_gives_the_verdicts_of_the_exported_version(server):
    sign(server.url)
    verdicts, path = live_verdicts(), exported("dspy", "judge.v1")
    shutil.rmtree("programs")
    program = dspy.load(path, allow_pickle=True).deepcopy()
    answers = [program(**row) for row in ROWS]
    assert [(a.passed, a.score, a.reason, a.error) for a in answers] == [
        (v.passed, v.score, v.reason, v.error) for v in verdicts
    ]
    with pytest.raises(RubricOptError, match="has no field 'answer'"):
        program(input="Why?", answer="Because.")


def test_an_embedded_dspy_program_writes_the_reason_of_a_fail():
    def ask(requests):
        return [Reply("it names nothing.", probabilities=(0.2, 0.8)) for _ in requests]

    sign(None, "local/some-model")
    answer = dspy.load(exported("dspy", "out"), allow_pickle=True)(ask=ask, **ROWS[0])
    assert (answer.passed, answer.reason) == (False, "It names nothing.")
