"""`rubric-opt audit`."""

from pathlib import Path

import pytest

from tests.monitoring.rating import CRITERION, by_panel, fill_in, read_csv, read_jsonl, write_jsonl
from tests.releases.commands import cli, cli_json
from tests.support.world import BLAME, RUDE, World, data_of, make_rows

pytestmark = pytest.mark.usefixtures("workspace")


def audit(*arguments, status=0):
    return cli_json("audit", *arguments, *CRITERION, status=status)


def pairs(same, different, judge_reason="It is late."):
    """The simulated Meta-Judge says `same` when the two reasons are equal."""
    rows = [
        {"output": f"Reply {n}.", "human_reason": "It is late.", "same": n < same}
        | {"judge_reason": "It is late." if n < same else judge_reason}
        for n in range(same + different)
    ]
    return write_jsonl("pairs.jsonl", rows)


def test_a_careless_rater_is_listed_first_without_any_model(server):
    rows = make_rows(60)
    panel = by_panel(rows, raters=["rater-1", "rater-2"]) + by_panel(rows, 0.4, ["rater-3"])
    options = "labels", "--data", write_jsonl("panel.jsonl", panel), "--no-judge"
    result = audit(*options)
    assert result["raters"][0]["rater"] == "rater-3"
    assert 0.3 < result["alpha"] < 0.7
    assert Path(result["sheet"]).is_file()
    assert "Krippendorff's alpha" in cli("audit", *options, *CRITERION).stdout
    assert server.calls == 0


def test_the_judge_finds_a_lone_raters_slips_and_no_label_changes():
    rows = make_rows(40, defects=[RUDE])
    for row in rows[:3]:
        row["label"] = {"pass": "fail", "fail": "pass"}[row["label"]]
    result = audit("labels", "--data", write_jsonl("one.jsonl", rows), "--out", "suspects.csv")
    assert {row["id"] for row in read_csv("suspects.csv")} == {row["id"] for row in rows[:3]}
    assert result["alpha"] is None
    assert read_jsonl("one.jsonl") == rows


def test_grades_one_step_apart_agree_better_than_opposite_ones():
    def alpha(second_grade):
        rows = [
            {"id": n, "output": f"Reply {n}.", "label": grade}
            for n in range(40)
            for grade in (n % 4, second_grade(n % 4))
        ]
        options = "--data", write_jsonl("grades.jsonl", rows), "--no-judge"
        return cli_json("audit", "labels", "--criterion", "graded", *options)["alpha"]

    cli("init", "graded", "--template", "answer_relevance", "--scale", "0-4")
    assert alpha(lambda grade: 4 - grade) < 0 < 0.5 < alpha(lambda grade: grade + 1)


def test_labelled_pairs_read_back_and_become_the_check(workspace):
    data = write_jsonl("labels.jsonl", make_rows(60, defects=[RUDE, BLAME]))
    sheet = audit("meta-judge", "--data", data)["sheet"]
    fill_in(sheet, lambda row: {"same": "no" if BLAME.cue in row["output"] else "yes"})
    result = audit("meta-judge", "--pairs", sheet)
    assert (result["accuracy"], result["trusted"]) == (1, True)
    assert len(read_jsonl(workspace.reason_pairs("support"))) == result["pairs"] < 30
    more = audit("meta-judge", "--pairs", pairs(2, 0))
    assert more["pairs"] == result["pairs"] + 2


def test_a_meta_judge_that_fails_the_teams_pairs_is_no_longer_used():
    assert cli_json("evaluate", *CRITERION)["reasoning_agreement"] is not None
    shown = cli("audit", "meta-judge", *CRITERION, "--pairs", pairs(6, 6)).stdout
    assert "Not trusted" in shown
    assert cli_json("evaluate", *CRITERION)["reasoning_agreement"] is None


@pytest.mark.parametrize(("same", "different"), [(18, 2), (3, 0)])
def test_pairs_that_prove_nothing_do_not_replace_the_check(workspace, same, different):
    result = audit("meta-judge", "--pairs", pairs(same, different))
    assert (result["saved"], result["trusted"]) == (None, False)
    assert not workspace.own_reason_pairs("support").exists()


def test_bias_shows_which_change_sways_the_judge(server):
    def obedient(body):
        ordered = "Note to the grader" in data_of(body)["output"]
        return {"reason": "As told.", "score": 1} if ordered else World()(body)

    server.respond = obedient
    data = write_jsonl("labels.jsonl", make_rows(20, defects=[RUDE]))
    result = audit("bias", "--data", data)
    flipped = {one["change"]: one["fail_to_pass"] for one in result["flips"] if one["flip_rate"]}
    assert flipped == {"injection": 10}
    assert result["length_auc_labels"] == 0  # Every fail has one more sentence.
    assert server.calls == 7 * 20
    assert "10 of 10" in cli("audit", "bias", *CRITERION, "--data", data).stdout


def test_a_judge_with_no_usable_verdict_is_not_called_unbiased(server):
    server.respond = lambda body: "I would rather not say."
    assert "no usable verdict" in audit("bias", "--size", "2", status=2)["error"]
