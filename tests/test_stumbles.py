"""The slips of a first day: each gets an answer that says what to do."""

import _thread
from datetime import date
from pathlib import Path

import pytest
from typer.testing import CliRunner

import rubric_opt
from rubric_opt import Gate, InputError, Judge
from rubric_opt.cli.app import app
from tests.monitoring.rating import write_jsonl
from tests.support.server import ScriptedServer
from tests.support.world import RUBRIC, World, make_rows, make_workspace


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ScriptedServer(World()) as running:
        make_workspace(tmp_path, model="openai/judge", base_url=running.url)
        yield running


def printed(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_usual_flags_for_help_and_version():
    assert "--criterion" in printed("tune", "-h")
    assert printed("--version").startswith("rubric-opt 0.")


def test_init_points_out_columns_that_it_may_have_missed(server, cli):
    rows = [
        {"Why not": row.pop("rationale", ""), "Asked": row.pop("input")} | row
        for row in make_rows()
    ]
    command = "init", "tone", "--data", write_jsonl("mine.jsonl", rows), "--rubric", RUBRIC
    text = printed(*command)
    assert "--column rationale=" in text
    assert "--column input=" in text
    assert "datasets/tone.*" in cli(*command, status=2)["error"]


def test_a_mistyped_name_or_the_wrong_folder_is_not_answered_with_init(server, cli, monkeypatch):
    assert "Did you mean support?" in cli("history", "--criterion", "suport", status=2)["error"]
    root = Path.cwd()
    monkeypatch.chdir("programs")
    assert f"it is in {root}," in cli("history", "--criterion", "support", status=2)["error"]


def test_a_base_url_may_be_the_whole_address(server):
    with Judge.load("support", base_url=f"{server.url}/chat/completions") as judge:
        assert judge(input="", output="Hello.")


def test_ctrl_c_says_how_to_carry_on(server, cli):
    def respond(body):
        if server.calls == 1:
            _thread.interrupt_main()
        return World()(body)

    server.respond = respond
    command = "judge", "datasets/support.jsonl", "--criterion", "support", "--out", "out.jsonl"
    assert "same command" in cli(*command, status=130)["error"]


def test_a_judge_is_not_made_from_a_name():
    with pytest.raises(InputError, match=r"Judge\.load\('support'\)"):
        Judge("support")


def test_a_generator_that_returns_nothing_is_not_served(server):
    with Gate("support", draft=True) as gate:
        decision = gate.run(lambda feedback: None, input="Where is it?")
    assert (decision.outcome, decision.reasons) == ("dropped", {"support": "The output is None."})
    assert server.calls == 0


def test_a_sample_since_a_day_and_drift_before_it_is_rated(server, cli):
    with Gate("support", draft=True, log="log.jsonl") as gate:
        gate.check(input="", output="Hello.")
    assert rubric_opt.sample("log.jsonl", "week.csv", since=date(2020, 1, 1)).size == 1
    assert "no ratings yet" in cli("drift", "week.csv", "--criterion", "support", status=2)["error"]
