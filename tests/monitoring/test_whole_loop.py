"""From sign-off to drift and back, through the command line, in the simulated world."""

from tests.monitoring.rating import CRITERION, RATERS, fill_in, write_jsonl
from tests.releases.commands import SIGNED, cli, cli_json
from tests.support.world import JARGON, PROMISE, RUDE, make_rows


def review_week(number, *defects):
    """Judge a week's outputs, draw a sample, and have the panel rate it."""
    rows = make_rows(200, defects=defects, fail_share=0.4, seed=number)
    outputs = ({name: row[name] for name in ("id", "input", "output")} for row in rows)
    cli("judge", write_jsonl("outputs.jsonl", outputs), *CRITERION, "--out", f"{number}.jsonl")
    raters = [part for rater in RATERS for part in ("--rater", rater)]
    drawn = cli_json(
        "sample", f"{number}.jsonl", "--size", "120", "--out", f"{number}.xlsx", *raters
    )
    for sheet in drawn["sheets"]:
        fill_in(sheet)
    return drawn["sheets"]


def test_a_new_defect_is_noticed_learned_and_signed_off(workspace):
    write_jsonl(workspace.dataset("support"), make_rows(defects=[RUDE, PROMISE]))
    cli("promote", cli_json("tune", *CRITERION)["run_id"], *SIGNED)
    calm = cli_json("drift", *review_week(1, RUDE, PROMISE), *CRITERION)
    assert (calm["drift"], calm["version"], calm["reasoning_agreement"]) == (False, 1, 1)

    sheets = review_week(2, RUDE, JARGON)
    alarm = cli_json("drift", *sheets, *CRITERION, "--retune", status=1)
    assert {case["rationales"][0] for case in alarm["let_through"]} == {JARGON.rationale}
    assert alarm["retune"]["outcome"] == "improved"
    assert cli_json("drift", *sheets, *CRITERION, status=1)["version"] == 1

    cli("promote", alarm["retune"]["run_id"], *SIGNED)
    mended = cli_json("drift", *review_week(3, PROMISE, JARGON), *CRITERION)
    assert (mended["drift"], mended["version"], mended["let_through"]) == (False, 2, [])
