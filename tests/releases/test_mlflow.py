import socket
import subprocess
import sys

import pytest

from rubric_opt.releases.log import live_version
from rubric_opt.releases.runs import list_runs, load_run
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tracking.runs import publish
from tests.releases.commands import SIGNED, cli, cli_json, mlflow_client, production_rubric
from tests.support.runs import NAME, SEALED, made_up_run, make_live, saved_run


@pytest.fixture
def dead_server(monkeypatch):
    """A port of our own that refuses connections, as the tracking server."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        uri = f"http://user:canary-password@127.0.0.1:{server.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        yield server


def test_a_run_is_logged_step_by_step_under_mlflows_id(workspace, monkeypatch, capfd):
    monkeypatch.setenv("RUBRIC_OPT_API_KEY", "canary-key")
    record = made_up_run(workspace, text="Half an emoji: \ud83d")
    published = publish(workspace, record)
    run_id = published.record.run_id
    assert (published.warning, *capfd.readouterr()) == (None, "", "")
    assert [run.run_id for run in list_runs(workspace)] == [run_id]
    assert load_run(workspace, run_id).holdout_cases == record.holdout_cases

    client = mlflow_client(workspace)
    run = client.get_run(run_id)
    assert (run.info.status, run.data.tags["outcome"]) == ("FINISHED", "improved")
    assert run.data.params["data_fingerprint"] == record.data.fingerprint
    assert run.data.metrics["baseline/holdout/specificity"] == 0.4
    for name, expected in {
        "validation/specificity": [(0, 0.45), (1, 0.85)],
        "holdout/specificity": [(0, 0.4), (1, 0.8)],
        "calls": [(0, 150), (1, 302)],
    }.items():
        assert (
            sorted((m.step, m.value) for m in client.get_metric_history(run_id, name)) == expected
        )
    logged = {file.path.split("/")[-1] for file in client.list_artifacts(run_id, "iterations/01")}
    assert logged >= {"rubric.txt", "diff.txt", "focus.json", "rejections.json"}
    assert [path.name for path in workspace.root.iterdir()] == [".rubric-opt"]
    for file in filter(lambda path: path.is_file(), workspace.state.rglob("*")):
        assert b"canary" not in file.read_bytes()
        assert (SEALED.encode() in file.read_bytes()) == (file.name == "holdout.json")


def test_a_moved_workspace_keeps_its_artifacts_with_it(workspace, monkeypatch):
    first = publish(workspace, made_up_run(workspace)).record.run_id
    monkeypatch.chdir(workspace.root.parent)
    moved = Workspace(workspace.root.rename(workspace.root.with_name("100%41?")))
    second = publish(moved, made_up_run(moved)).record.run_id
    assert not workspace.root.exists()
    for run_id in first, second:
        assert "report.html" in [file.path for file in mlflow_client(moved).list_artifacts(run_id)]


def test_two_processes_can_create_the_store_at_once(workspace):
    code = (
        "from rubric_opt.releases.workspace import Workspace;"
        "from rubric_opt.tracking.store import open_store; open_store(Workspace())"
    )
    racers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(2)]
    assert [racer.wait() for racer in racers] == [0, 0]
    assert [one.name for one in mlflow_client(workspace).search_experiments()] == ["Default"]


@pytest.mark.parametrize("hangs", [False, True])
def test_a_dead_or_silent_server_loses_nothing(workspace, dead_server, hangs):
    if hangs:
        dead_server.listen()
    record = made_up_run(workspace)
    published = publish(workspace, record)
    assert published.record == load_run(workspace, "latest") == record
    assert "Improved" in published.report.read_text("utf-8")
    assert ("did not answer" if hangs else "could not be reached") in published.warning
    assert "canary" not in published.warning


def test_the_registry_catches_up_after_an_outage(workspace, dead_server, monkeypatch):
    first = made_up_run(workspace, "Keep {{ braces }} and 具体的 as they are.")
    make_live(workspace, first)
    second = saved_run(workspace, "Two.")
    assert "registry is behind" in cli_json("promote", "latest", *SIGNED)["warning"]
    assert live_version(workspace, NAME).number == 2
    cli("history", "--criterion", NAME, "--sync", status=1)

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    cli("history", "--criterion", NAME, "--sync")
    assert production_rubric(workspace) == second.tuned.rubric.text
    for expected in first.tuned.rubric.text, None:
        assert cli_json("rollback", "--criterion", NAME, *SIGNED)["warning"] is None
        assert production_rubric(workspace) == expected
    assert publish(workspace, made_up_run(workspace)).warning is None
    assert len(mlflow_client(workspace).search_prompt_versions(NAME)) == 2
