"""`rubric-opt drift`."""

import shutil
from pathlib import Path

import pytest

from rubric_opt import tune
from rubric_opt.workflows.labels import load_labels
from tests.monitoring.rating import CRITERION, RATERS, by_panel, fill_in, read_jsonl, write_jsonl
from tests.releases.commands import SIGNED, cli, cli_json, mlflow_client
from tests.support.server import error
from tests.support.world import PROMISE, RUBRIC, RUDE, World, make_rows

pytestmark = pytest.mark.usefixtures("workspace")


def rated(*defects, slips=0.0, raters=RATERS, seed=1):
    rows = make_rows(60, defects=defects, seed=seed)
    return write_jsonl("week.jsonl", by_panel(rows, slips, raters))


def drift(*arguments, status=0):
    return cli_json("drift", *arguments, *CRITERION, status=status)


def reading(result, rate, scope="all"):
    return next(one for one in result["readings"] if (one["scope"], one["rate"]) == (scope, rate))


def splits(workspace):
    items = load_labels(workspace, workspace.program("support")).items
    return {item.id: item.split for item in items}


@pytest.fixture
def signed(workspace):
    cli("promote", tune("support").record.run_id, *SIGNED)


def test_a_judge_as_good_as_its_raters_has_not_drifted(server):
    result = drift(rated(RUDE, slips=0.1))
    assert (result["drift"], result["basis"], result["signed"]) == (False, "raters", False)
    recall = reading(result, "recall")
    assert recall["band"] < recall["rater_mean"] < 1
    assert result["reasoning_agreement"] > 0.8
    asked = server.calls
    assert "No drift." in cli("drift", "week.jsonl", *CRITERION).stdout
    assert server.calls == 2 * asked


def test_drift_is_logged_with_a_chart_and_the_raters_reasons(workspace):
    result = drift(rated(RUDE, PROMISE), status=1)
    assert result["alarms"] == ["Specificity on all items is below its floor."]
    client = mlflow_client(workspace)
    assert client.get_run(result["run_id"]).data.metrics["drift/all/specificity/gap"] == -0.5
    folder = Path(client.download_artifacts(result["run_id"], ""))
    assert (folder / "weeks.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "let_through.txt").read_text().count(PROMISE.rationale) == 15


def test_rates_are_weighted_back_to_the_traffic(workspace):
    # Half of the sample's fails were caught, but only a fifth of the traffic's.
    rows = [row | {"decision": "served"} for row in make_rows(80, defects=[PROMISE], fail_share=1)]
    caught = make_rows(20, defects=[RUDE], fail_share=1, seed=1)
    log = write_jsonl("log.jsonl", rows + [row | {"decision": "dropped"} for row in caught])
    raters = [part for rater in RATERS for part in ("--rater", rater)]
    drawn = cli_json("sample", log, *CRITERION, "--size", "48", "--out", "week.xlsx", *raters)
    for sheet in drawn["sheets"]:
        fill_in(sheet)
    assert reading(drift(*drawn["sheets"], status=1), "specificity")["judge"] == pytest.approx(0.2)
    Path(drawn["key"]).unlink()
    assert "cannot be weighted back" in drift(*drawn["sheets"], status=2)["error"]


def test_one_rater_and_no_sign_off_falls_back_on_the_labels():
    result = drift(rated(RUDE, raters=["rater-1"]))
    assert result["basis"] == "labels"
    assert any("fewer than 3 raters" in note for note in result["notes"])


@pytest.mark.usefixtures("signed")
def test_one_rater_is_compared_with_sign_off_and_a_swapped_model_shows(workspace, server):
    steady = drift(rated(RUDE, PROMISE, raters=["rater-1"]))
    assert (steady["basis"], steady["signed"]) == ("sign_off", True)
    assert steady["score_shift"]["now"] == pytest.approx(steady["score_shift"]["signed"])

    def milder(body):
        answer = World()(body)
        return answer | {"score": max(answer["score"], 0.4)} if "score" in answer else answer

    server.respond = milder
    shutil.rmtree(workspace.state / "runs")  # As in a fresh clone.
    swapped = drift("week.jsonl", status=1)
    assert [alarm[:14] for alarm in swapped["alarms"]] == ["The mean score"]
    assert not workspace.cache.exists()

    server.respond = World(noise=0.45)
    assert reading(drift("week.jsonl", status=1), "recall")["alarm"]


def test_appending_moves_no_old_item_and_twice_is_as_once(workspace):
    dataset = workspace.dataset("support")
    dataset.write_bytes(dataset.read_bytes().rstrip())
    before, old_text = splits(workspace), dataset.read_text()
    week = by_panel(make_rows(60, defects=[RUDE], seed=1))
    clashing = [row | {"id": row["id"].replace("-1-", "-0-"), "split": "train"} for row in week]
    assert drift(write_jsonl("week.jsonl", clashing), "--append")["appended"]["ratings"] == 180
    after = splits(workspace)
    assert dataset.read_text().startswith(old_text)
    assert before.items() <= after.items()
    assert {after[name] for name in after.keys() - before} == {"train", "validation", "holdout"}
    assert drift("week.jsonl", "--append")["appended"]["ratings"] == 0
    assert len(read_jsonl(dataset)) == 120 + 180


def test_appending_to_a_bundled_criterion_copies_its_labels(workspace):
    bundled = read_jsonl(workspace.program("specificity").data)
    cli("drift", rated(RUDE), "--criterion", "specificity", "--append", status=1)
    copied = read_jsonl(workspace.program("specificity").data)
    assert copied == read_jsonl(workspace.dataset("specificity"))
    assert (copied[: len(bundled)], copied[-1]["label"] in ("specific", "vague")) == (bundled, True)


def test_a_graded_criterion_is_checked_on_the_halves_of_its_scale():
    rows = make_rows(60, defects=[RUDE])
    graded = [row | {"label": 4 if row["label"] == "pass" else 1} for row in rows]
    panel = write_jsonl("graded.jsonl", (row | {"rater": r} for row in graded for r in RATERS))
    cli("init", "graded", "--data", panel, "--rubric", RUBRIC, "--scale", "0-4")
    result = cli_json("drift", panel, "--criterion", "graded")
    assert [one["judge"] for one in result["readings"]] == [1, 1]


def test_retune_stages_nothing_without_drift():
    assert drift(rated(RUDE), "--retune")["retune"] is None


def test_labels_that_cannot_be_appended_to_are_refused_before_any_call(workspace, server):
    settings = workspace.program_dir("support") / "criterion.toml"
    settings.write_text(f'data = "labels.xlsx"\n{settings.read_text()}')
    assert "only to a .jsonl" in drift(rated(RUDE), "--append", status=2)["error"]
    assert server.calls == 0


def test_too_few_ratings_are_refused_rather_than_passed(server):
    week = write_jsonl("week.jsonl", by_panel(make_rows(8)))
    assert "rate more items" in drift(week, status=2)["error"]
    assert server.calls == 0


def test_an_outage_is_not_drift(workspace, server):
    server.respond = lambda body: error(401, "No such key.", code="invalid_api_key")
    drift(rated(RUDE), status=3)
    assert not (workspace.state / "drift").exists()
