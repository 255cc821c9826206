"""`rubric-opt sample`."""

import json
from collections import Counter
from pathlib import Path

import pytest
from openpyxl import load_workbook

from rubric_opt import Gate
from tests.monitoring.rating import CRITERION, fill_in, read_csv, write_jsonl
from tests.releases.commands import cli, cli_json
from tests.support.world import RUBRIC, RUDE, make_rows

pytestmark = pytest.mark.usefixtures("workspace")


def log(served=1000, revised=100, dropped=100, **extra):
    kinds = ["served"] * served + ["revised"] * revised + ["dropped"] * dropped
    rows = (
        {
            "format": 1,
            "id": f"d{number}",
            "time": f"2027-01-{1 + number % 2:02}T12:00:00+00:00",
            "decision": kind,
            "verdicts": {"support": {"pass": kind != "dropped", "reason": "The judge's reason."}},
            "input": "Where is it?",
            "output": f"Reply {number}.",
            "new": number % 10 == 0,
        }
        | extra
        for number, kind in enumerate(kinds)
    )
    return write_jsonl("log.jsonl", rows)


def key_rows(result):
    return json.loads(Path(result["key"]).read_text())["rows"]


@pytest.mark.parametrize("traffic", [(1000, 100, 100), (200, 900, 400)])
def test_the_shares_stay_fixed_and_new_items_are_favoured(traffic):
    result = cli_json("sample", log(*traffic), "--size", "100", "--out", "week.csv")
    rows = key_rows(result).values()
    assert Counter(row["stratum"] for row in rows) == {"served": 50, "revised": 20, "dropped": 30}
    chances = {row["new"]: row["chance"] for row in rows if row["stratum"] == "served"}
    assert chances[True] / chances[False] == pytest.approx(3, abs=0.3)


def test_a_sheet_tells_nothing_of_the_verdict():
    key = key_rows(cli_json("sample", log(), "--size", "60", "--out", "week.csv"))
    rows = read_csv("week.csv")
    assert list(rows[0]) == ["id", "input", "output", "label", "rationale", "rater", "sample"]
    assert len({key[row["id"]]["stratum"] for row in rows[:15]}) > 1
    assert len({row["sample"] for row in rows}) == 1


def test_each_rater_gets_a_sheet_with_the_rubric_and_a_drop_down():
    raters = "--rater", "rater-1", "--rater", "rater-2"
    result = cli_json("sample", log(output="=1+1"), "--size", "9", "--out", "w.xlsx", *raters)
    assert [Path(sheet).name for sheet in result["sheets"]] == ["w-rater-1.xlsx", "w-rater-2.xlsx"]
    book = load_workbook("w-rater-2.xlsx")
    assert (book.active["C2"].value, book.active["C2"].data_type) == ("=1+1", "s")
    assert book.active["F2"].value == "rater-2"
    assert book.active.data_validations.count == 1
    assert book["Guidance"]["A1"].value == RUBRIC


def test_attempts_that_the_gate_sent_back_can_be_drawn():
    with Gate("support", draft=True, log="gate.jsonl") as gate:
        gate.run(lambda feedback: "It is on its way." if feedback else RUDE.cue, input="Where?")
    key = key_rows(cli_json("sample", "gate.jsonl", "--out", "week.csv"))
    strata = {row["output"]: key[row["id"]]["stratum"] for row in read_csv("week.csv")}
    assert strata == {"It is on its way.": "revised", RUDE.cue: "dropped"}


def test_the_results_of_judge_are_stratified_by_verdict():
    rows = write_jsonl("rows.jsonl", make_rows(40, defects=[RUDE], fail_share=0.25))
    cli("judge", rows, *CRITERION, "--out", "verdicts.jsonl")
    result = cli_json("sample", "verdicts.jsonl", "--size", "16", "--out", "week.csv")
    assert result["criterion"] == "support"
    assert result["strata"]["dropped"] == {"rows": 10, "drawn": 6, "new": 0}


def test_plain_outputs_become_a_teams_first_labels():
    plain = ({"question": row["input"], "answer": row["output"]} for row in make_rows(60))
    cli("sample", write_jsonl("plain.jsonl", plain), "--size", "40", "--out", "first.xlsx")
    fill_in("first.xlsx")
    created = cli_json("init", "fresh", "--data", "first.xlsx", "--rubric", RUBRIC)
    assert (created["items"], created["not_ready"]) == (40, None)


def test_since_leaves_out_earlier_days():
    result = cli_json("sample", log(10, 0, 0), "--since", "2027-01-02", "--out", "week.csv")
    assert sorted(key_rows(result)) == ["d1", "d3", "d5", "d7", "d9"]


def test_a_sheet_is_never_written_over():
    Path("week.csv").write_text("an afternoon's work")
    assert "already exists" in cli("sample", log(), "--out", "week.csv", status=2).stderr
    assert Path("week.csv").read_text() == "an afternoon's work"


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ({"format": 2}, [], "upgrade rubric-opt"),
        ({"verdicts": {"support": {}, "tone": {}}}, [], "choose it with --criterion"),
        ({"time": "Monday"}, ["--since", "2027-01-01"], "needs an ISO date"),
        ({}, ["--since", "2030-01-01"], "nothing to sample"),
        ({}, ["--size", "2"], "raise --size"),
        ({}, ["--size", "0"], "--size must be"),
        ({}, ["--rater", "a/b"], "keep them plain"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(extra, options, message):
    result = cli("sample", log(20, 20, 20, **extra), "--out", "week.csv", *options, status=2)
    assert message in result.stderr
    assert not list(Path().glob("week*"))
