"""Outages, faults, kills, batches and budgets: nothing lost, nothing paid twice."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import ScriptedServer, answer_batch, error, with_faults
from tests.support.world import DEFECTS, World, make_rows, make_workspace, role_of

ROWS = make_rows(80, defects=DEFECTS)
NOISY = World(noise=0.05)
CANARY = "canary-3f9a7c1e5b"
COMMAND = "tune", "--criterion", "support", "--model", "openai/scripted"


def verdicts(result):
    return result["rubric"], result["pass_mark"], result["holdout"]


def files_with_the_key(*roots):
    files = [path for root in roots for path in root.rglob("*") if path.is_file()]
    assert files
    return [path for path in files if CANARY.encode() in path.read_bytes()]


@pytest.fixture
def clean(tune, monkeypatch, tmp_path):
    """An undisturbed run, after which the test has a new workspace, store and key."""
    result, requests = tune(respond=NOISY, rows=ROWS)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.setenv("RUBRIC_OPT_API_KEY", CANARY)
    monkeypatch.chdir(make_workspace(tmp_path, ROWS))
    return verdicts(result), len(requests)


def test_a_fifth_of_requests_failing_changes_nothing(cli, clean, tmp_path):
    with ScriptedServer(with_faults(NOISY, 0.2), key=CANARY) as server:
        result = cli(*COMMAND, "--base-url", server.url, "--concurrency", 64)

    assert verdicts(result) == clean[0]
    assert result["calls"]["total"] == server.calls > clean[1]
    assert not files_with_the_key(tmp_path)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_continues_and_repeats_only_calls_in_flight(cli, clean, tmp_path, how):
    def respond(body):
        if server.calls == clean[1] // 2:
            os.kill(process.pid, how)
        return NOISY(body)

    with ScriptedServer(respond, key=CANARY, delay=0.005) as server:
        command = *COMMAND, "--base-url", server.url, "--concurrency", "4"
        process = subprocess.Popen(
            [sys.executable, "-m", "rubric_opt", *command], stderr=subprocess.PIPE, text=True
        )
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode != 0
        result = cli(*command)

    assert verdicts(result) == clean[0]
    assert clean[1] <= server.calls <= result["calls"]["total"] <= clean[1] + 4
    assert not files_with_the_key(tmp_path)


def test_a_batch_run_reaches_the_same_rubric_in_few_waves(cli, clean, tmp_path):
    from rubric_opt import tune
    from rubric_opt.core.errors import BatchPendingError

    folder = tmp_path / "batches"
    assert "001.requests.jsonl" in cli(*COMMAND, "--batch-dir", folder, status=4)["error"]
    while answer_batch(folder, NOISY):
        try:
            record = tune("support", model="openai/scripted", batch_dir=folder).record
        except BatchPendingError:
            continue

    assert (record.tuned.rubric.text, record.tuned.rubric.pass_mark) == clean[0][:2]
    assert record.holdout_tuned.model_dump(mode="json") == clean[0][2]["tuned"]
    assert len(list(folder.glob("*.requests.jsonl"))) <= 4 + 6 * (len(record.iterations) - 1)
    assert (record.total_usage.calls, record.comparison.attempt) == (clean[1], 1)
    assert len(cli("runs")["runs"]) == 1
    assert not files_with_the_key(tmp_path)


@pytest.mark.parametrize("optimizer", ["gepa", "mipro", "rart"])
@pytest.mark.parametrize("when", ["rule_edits", "race"])
def test_an_outage_in_mid_search_is_never_a_result(tune, monkeypatch, optimizer, when):
    def respond(body):
        reflected.append(role_of(body) == "rule_edits")
        if any(reflected if when == "rule_edits" else reflected[:-1]):
            return error(401, "Key revoked.")
        return NOISY(body)

    reflected = []
    result, _ = tune("--optimizer", optimizer, respond=respond, rows=ROWS, status=3)

    assert "refused the key" in result["error"]
    assert not list(Path().glob(".rubric-opt/runs/*"))


def test_a_dead_endpoint_is_one_line_and_exit_3(tmp_path):
    with ScriptedServer(NOISY) as server:
        pass
    run = subprocess.run(
        [sys.executable, "-m", "rubric_opt", *COMMAND, "--base-url", server.url],
        cwd=make_workspace(tmp_path, ROWS),
        capture_output=True,
        text=True,
    )

    assert (run.returncode, run.stdout) == (3, "")
    assert f"{server.url} is not answering" in run.stderr.splitlines()[-1]
    assert "Traceback" not in run.stderr


def test_a_dry_run_estimates_with_no_call_and_no_file(tune):
    estimate, requests = tune("--dry-run", "--model", "openai/gpt-4o-mini", rows=ROWS)
    assert not requests
    assert not Path(".rubric-opt").exists()
    assert estimate["cost"] > 0

    result, _ = tune(respond=NOISY, rows=ROWS)
    assert 0.5 < estimate["calls"]["total"] / result["calls"]["total"] < 2.5


def test_a_budget_too_small_to_search_is_refused_before_any_call(tune):
    result, requests = tune("--max-calls", 100, rows=ROWS, status=2)

    assert "too small to search" in result["error"]
    assert not requests


def test_a_cost_cap_needs_a_price(tune):
    result, requests = tune("--max-cost", 5, rows=ROWS, status=2)

    assert "price" in result["error"]
    assert not requests


@pytest.mark.parametrize("optimizer", ["gepa", "mipro"])
def test_the_tightest_budget_holds_and_still_pays_for_the_holdout(tune, optimizer):
    cap = tune("--dry-run", rows=ROWS)[0]["least_caps"]["max_calls"]

    class Wordy(World):
        def rule_edits(self, body):
            traits = ["warmth", "brevity", "candour", "patience", "clarity", "modesty"]
            extra = [{"action": "add", "text": f"Reward {trait}."} for trait in traits]
            return {"edits": super().rule_edits(body)["edits"] + extra}

    options = "--max-calls", cap, "--optimizer", optimizer
    result, requests = tune(*options, respond=Wordy(), rows=ROWS)

    assert result["calls"]["total"] == len(requests) <= cap
    assert result["stop_reason"] == "budget"
    assert result["holdout"]["tuned"]["items"] == 32


def test_a_cost_cap_holds(tune, monkeypatch):
    monkeypatch.setenv("RUBRIC_OPT_PRICES", json.dumps({"openai/scripted": [10, 10]}))
    cap = tune("--dry-run", rows=ROWS)[0]["least_caps"]["max_cost"]

    result, _ = tune("--max-cost", cap, respond=NOISY, rows=ROWS)

    assert 0 < result["cost"] <= cap
    assert result["outcome"] == "improved"
