import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rubric_opt.core.errors import CheckFailedError, InputError
from rubric_opt.releases import signoff
from rubric_opt.releases.log import live_version, log_file, read_log, stamp, version_file
from tests.releases.commands import SIGNED, cli, cli_json
from tests.support.runs import NAME, made_up_run, make_live, saved_run


def step_back(workspace):
    plan = signoff.plan_rollback(workspace, NAME)
    return signoff.roll_back(workspace, plan, "release-lead", None).version


def test_promotion_shows_the_evidence_and_waits_for_a_yes(workspace):
    record = saved_run(workspace)
    for answer in "n\n", "":
        refused = cli("promote", "latest", "--approver", "release-lead", status=1, answer=answer)
        assert record.tuned.rubric.rules[0].text in refused.stdout
        assert "0.65" in refused.stdout
        assert not workspace.program_dir(NAME).exists()

    cli("promote", record.run_id[:6], "--approver", "Zoë-lead", "--note", "Read it.", answer="y\n")
    (entry,) = cli_json("history", "--criterion", NAME)["history"]
    assert (entry["approver"], entry["note"]) == ("Zoë-lead", "Read it.")
    assert (entry["run_id"], entry["identity"]) == (record.run_id, record.tuned.identity)
    version = live_version(workspace, NAME)
    assert (version.spec, version.holdout) == (record.tuned, record.holdout_tuned)
    program = workspace.program(NAME)
    assert (program.bundled, Path(program.data).is_file()) == (False, True)
    assert "already live" in cli("promote", "latest", *SIGNED, status=1).stderr


@pytest.mark.parametrize("outcome", ["not_proven", "worse"])
def test_a_run_that_is_not_improved_is_refused(workspace, outcome):
    saved_run(workspace, outcome=outcome)
    assert outcome in cli_json("promote", "latest", *SIGNED, status=1)["error"]
    cli("promote", "latest", *SIGNED, "--override", " ", status=2)
    cli("promote", "latest", "--approver", "", "--yes", "--override", "Urgent.", status=2)
    assert live_version(workspace, NAME) is None


def test_a_stale_baseline_needs_a_reason_on_the_record(workspace):
    stale = saved_run(workspace, "Fail appeals to popularity.")
    make_live(workspace, made_up_run(workspace))
    assert "no longer live" in cli("promote", stale.run_id, *SIGNED, status=1).stderr
    assert cli_json("promote", stale.run_id, *SIGNED, "--override", "Urgent.")["version"] == 2
    shown = cli("history", "--criterion", NAME).stdout
    assert "override: Urgent." in shown
    assert "despite: its baseline, the author's rubric, is no longer live" in shown


def test_a_run_is_stale_once_the_author_changes_the_rubric(workspace):
    saved_run(workspace)
    workspace.program_dir(NAME).mkdir(parents=True)
    (workspace.program_dir(NAME) / "rubric.md").write_text("A new policy.")
    assert "has changed" in cli("promote", "latest", *SIGNED, status=1).stderr


def test_rollbacks_retrace_promotions_and_never_rewrite_the_past(workspace):
    stamps = [stamp(workspace, NAME)]
    for rule in "One.", "Two.":
        make_live(workspace, made_up_run(workspace, rule))
        stamps.append(stamp(workspace, NAME))
    past = log_file(workspace, NAME).read_bytes()
    assert step_back(workspace) == 1
    assert len({*stamps, stamp(workspace, NAME)}) == 4
    assert make_live(workspace, made_up_run(workspace, "Three.")).version == 3
    assert [step_back(workspace), step_back(workspace)] == [1, None]
    assert log_file(workspace, NAME).read_bytes().startswith(past)
    cli("rollback", "--criterion", NAME, *SIGNED, status=1)
    cli("rollback", "--criterion", "typo", *SIGNED, status=2)
    cli("history", "--criterion", "typo", status=2)


def test_an_edited_version_is_refused_and_can_be_rolled_back(workspace):
    for rule in "One.", "Two.":
        make_live(workspace, made_up_run(workspace, rule))
    file = version_file(workspace, NAME, 2)
    for path in file, log_file(workspace, NAME):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert live_version(workspace, NAME).number == 2
    file.write_bytes(file.read_bytes().replace(b"Two.", b"Pass everything."))
    with pytest.raises(InputError, match="edited after its sign-off"):
        live_version(workspace, NAME)
    assert step_back(workspace) == live_version(workspace, NAME).number == 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda line: line + line, "does not follow"),
        (lambda line: "<<<<<<< HEAD\n" + line, "Line 1"),
        (lambda line: line.replace('"format":1', '"format":2'), "upgrade rubric-opt"),
    ],
)
def test_a_damaged_or_newer_log_is_refused(workspace, damage, message):
    make_live(workspace, made_up_run(workspace))
    log = log_file(workspace, NAME)
    log.write_text(damage(log.read_text()))
    assert message in cli("history", "--criterion", NAME, status=2).stderr


def test_of_simultaneous_promotions_one_wins(workspace):
    records = [made_up_run(workspace, f"Rule {letter}.") for letter in "abcdef"]
    plans = [signoff.plan_promotion(workspace, record, None) for record in records]
    with ThreadPoolExecutor(len(plans)) as pool:
        tries = [pool.submit(signoff.promote, workspace, p, "lead", None, None) for p in plans]
    (winner,) = [one.result() for one in tries if not one.exception()]
    assert sum(isinstance(one.exception(), CheckFailedError) for one in tries) == 5
    assert read_log(workspace, NAME) == [winner]
    assert live_version(workspace, NAME).run_id == winner.run_id


# Kills itself at its n-th file operation.
KILLED_PROMOTION = """
import os, signal, sys
from rubric_opt.releases.workspace import Workspace
from tests.support.runs import made_up_run, make_live

for fatal in range(1, 100):
    record = made_up_run(Workspace(), f"Rule {fatal}.")
    if os.fork() == 0:
        seen = []
        def count(event, _):
            if event in ("open", "os.rename", "os.mkdir", "os.remove"):
                seen.append(event)
                if len(seen) == fatal:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)
        make_live(Workspace(), record)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    print(status)
    if status == 0:
        break
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_step_leaves_one_consistent_live_version(workspace):
    make_live(workspace, made_up_run(workspace))
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    output = subprocess.check_output([sys.executable, "-c", KILLED_PROMOTION], env=environment)
    *killed, last = map(int, output.split())
    assert (set(killed), last) == ({-signal.SIGKILL}, 0)
    assert live_version(workspace, NAME).spec.rubric.rules[-1].text == f"Rule {len(killed) + 1}."
