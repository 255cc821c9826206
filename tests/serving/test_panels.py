import json
from pathlib import Path

import pytest

from rubric_opt.data.labels import read_labels, read_outputs
from tests.support.judging import (
    column,
    invoke,
    judged,
    respond,
    rows_of,
    write_criterion,
    write_items,
)
from tests.support.runs import NAME
from tests.support.server import ScriptedServer

pytestmark = pytest.mark.usefixtures("server")
PANEL = "--panel", "openai/x", "--panel", "openai/y", "--panel", "openai/z"
ITEMS = (
    "0.9",
    "0.9 z=0.1",
    "0.1/bland y=0.2/bland,really",
    "0.1/bland z=0.2/rude",
    "0.1/bland z=garbage",
    "0.9 y=0.1 z=garbage",
)


def with_meta_judge(body):
    if body["response_format"]["json_schema"]["name"] != "reason_match":
        return respond(body)
    asked = json.loads(body["messages"][1]["content"])
    return {"why": "", "same": asked["human_reasons"][0][:4] == asked["judge_reason"][:4]}


@pytest.fixture(autouse=True)
def reason_pairs(home):
    pairs = [("dull", "dull too", True), ("dull", "long", False)]
    keys = "human_reason", "judge_reason", "same"
    lines = [json.dumps({"output": "", **dict(zip(keys, pair, strict=True))}) for pair in pairs]
    home.own_reason_pairs(NAME).parent.mkdir()
    home.own_reason_pairs(NAME).write_text("\n".join(lines))


@pytest.mark.parametrize(
    ("rule", "passes"),
    [
        ("majority", [True, True, False, False, False, None]),
        ("unanimous", [True, None, False, False, None, None]),
        ("consensus", [True, None, False, None, None, None]),
    ],
)
def test_agreed_rows_become_model_labels_and_the_rest_go_to_people(home, server, rule, passes):
    server.respond = with_meta_judge
    write_items(*ITEMS)
    result = judged(*PANEL, "--vote", rule)
    assert column("pass") == passes
    assert [vote["score"] for vote in rows_of()[1]["votes"]] == [0.9, 0.9, 0.1]
    [summary], [files] = result["criteria"], result["panel_files"]
    assert (summary["undecided"], summary["errors"]) == (passes.count(None), 0)
    criterion = home.program(NAME).criterion
    items = read_labels(files["labels"], criterion).items
    assert [item.passed for item in items] == [one for one in passes if one is not None]
    assert all(rating.model_labelled for item in items for rating in item.ratings)
    assert all(item.rationales for item in items if not item.passed)
    disputed = list(read_outputs(files["sheet"], criterion))
    assert [one.id for one in disputed] == [f"i{n}" for n, one in enumerate(passes) if one is None]
    assert list(disputed[0].row) == ["id", "output", "label", "rationale", "rater"]


def test_consensus_refuses_a_meta_judge_that_fails_its_test(server):
    write_items(*ITEMS)
    result = invoke(*PANEL, "--vote", "consensus")
    assert (result.exit_code, server.calls) == (2, 2)
    assert "1 of 2" in result.stderr


def test_samples_are_separate_draws_at_a_temperature_above_zero(server):
    write_items("0.9")
    assert "model-labelled" in invoke("--samples", "3").stdout
    assert [request["temperature"] for request in server.requests] == [1, 1, 1]


def test_a_member_on_another_server_gets_its_own_key(server, monkeypatch):
    monkeypatch.setenv("RUBRIC_OPT_API_KEY", "first-key")
    monkeypatch.setenv("RUBRIC_OPT_PANEL_2_API_KEY", "second-key")
    server.key = "first-key"
    write_items("0.9")
    with ScriptedServer(respond, key="second-key") as other:
        judged("--panel", "openai/x", "--panel", f"openai/@cf/y@{other.url}")
    assert [request["model"] for request in other.requests] == ["@cf/y"]


def test_a_graded_panel_agrees_on_whole_grades_and_keeps_groups(home):
    write_criterion("graded", "scale = { low = 0, high = 4 }")
    write_items({"output": "0.75 z=0.8", "group": "g"}, "0.75 z=1.0")
    judged(*PANEL, "--vote", "unanimous", "--labels-out", "labels.csv", criterion="graded")
    [item] = read_labels("labels.csv", home.program("graded").criterion).items
    assert (item.target, item.group) == (0.75, "g")


def test_a_rerun_never_replaces_a_sheet_that_people_have_rated():
    write_items("0.9", "0.9 z=0.1")
    options = *PANEL, "--vote", "unanimous", "--sheet", "sheet.csv"
    judged(*options)
    judged(*options)
    sheet = Path("sheet.csv")
    sheet.write_bytes(sheet.read_bytes().replace(b",,,", b",vague,,"))
    assert "people's labels" in invoke(*options).stderr
    assert b"vague" in sheet.read_bytes()
