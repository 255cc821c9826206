import pytest

from rubric_opt.core.criterion import Scale, Task
from rubric_opt.releases.runs import holdout_use, load_run, run_dir, save_run
from tests.releases.commands import SIGNED, cli, cli_json
from tests.support.runs import ENDPOINT, HOSTILE, NAME, SEALED, made_up_run, saved_run


def test_runs_are_found_by_prefix_or_as_latest(workspace):
    assert "No runs" in cli("review", "latest", status=2).stderr
    first = saved_run(workspace, run_id="abc1")
    saved_run(workspace, run_id="abc2", outcome="worse", criterion="other")
    assert load_run(workspace, "abc1") == load_run(workspace, "latest", NAME) == first
    assert cli_json("review", "latest")["run_id"] == "abc2"
    assert "2 runs start with" in cli("review", "abc", status=2).stderr
    assert "No run '*'" in cli("review", "*", status=2).stderr
    listed = [(run["outcome"], run["cost"]) for run in cli_json("runs")["runs"]]
    assert listed == [("worse", 0.03), ("improved", 0.03)]
    assert "abc2" not in cli("runs", "--criterion", NAME).stdout


def test_a_rubric_edited_in_a_run_does_not_inherit_its_scores(workspace):
    saved_run(workspace, "Sound.", run_id="sound")
    record = saved_run(workspace, "Fail praise.")
    file = run_dir(workspace, record.run_id) / "run.json"
    file.write_text(file.read_text("utf-8").replace("Fail praise.", "Pass praise."), "utf-8")
    assert "was edited" in cli("promote", record.run_id, *SIGNED, status=2).stderr
    assert [run["run_id"] for run in cli_json("runs")["runs"]] == ["sound"]


def test_holdout_uses_count_distinct_winners_on_much_the_same_items(workspace):
    first, second = saved_run(workspace, "One."), saved_run(workspace, "Two.")
    saved_run(workspace, "One.")
    saved_run(workspace, tuned=first.baseline)
    saved_run(workspace, "Three.", criterion="other")
    assert holdout_use(workspace, NAME, "abcd", "new") == 3
    assert holdout_use(workspace, NAME, "abcd", first.tuned.identity) == 1
    assert holdout_use(workspace, NAME, "abcdef", second.tuned.identity) == 2
    assert holdout_use(workspace, NAME, "awxyz", "new") == 1


def test_the_holdout_stays_sealed_unless_asked_for(workspace):
    folder = run_dir(workspace, saved_run(workspace).run_id)
    assert SEALED not in cli("review").output + cli("review", "--json").output
    assert SEALED in cli("review", "--show-holdout", "--json").stdout
    showing = {file.name for file in folder.iterdir() if SEALED in file.read_text("utf-8")}
    assert showing == {"holdout.json", "report-with-holdout.html"}


def test_the_summary_has_what_a_pipeline_reads(workspace):
    record = saved_run(workspace)
    summary = cli_json("review")
    assert summary["calls"] == {"judge": 300, "meta_judge": 0, "reflector": 2, "total": 302}
    assert summary["rubric"] == record.tuned.rubric.text
    assert [side["specificity"] for side in summary["holdout"].values()] == [0.4, 0.8]


def test_the_terminal_says_what_would_settle_it_and_keeps_text_inert(workspace):
    saved_run(workspace, HOSTILE, "not_proven", notes=("Reasons were not compared.",))
    shown = cli("review").stdout
    for expected in "About 120 more labels", "+0.15 from the wording", "[bold]", "not compared":
        assert expected in shown
    assert "\x1b" not in shown
    assert "promote" not in shown


def test_grades_model_labels_and_a_new_model_are_named_as_such(workspace):
    record = made_up_run(workspace)
    cheaper = ENDPOINT.model_copy(update={"model": "openai/cheap"})
    task = Task(scale=Scale(low=0, high=4))
    changes = {
        "tuned": record.tuned.model_copy(update={"task": task, "endpoint": cheaper}),
        "holdout_baseline": record.holdout_baseline.model_copy(update={"nmse": 31.5}),
        "holdout_tuned": record.holdout_tuned.model_copy(update={"nmse": 11.5}),
        "data": record.data.model_copy(update={"model_labelled": True, "rater_agreement": None}),
    }
    save_run(workspace, record.model_copy(update=changes))
    terminal = cli("review").stdout
    for shown in terminal, (run_dir(workspace, record.run_id) / "report.html").read_text("utf-8"):
        assert "NMSE went from 31.5 to 11.5" in shown
        assert "agrees with the model-made labels" in shown
        assert "from openai/judge-a (before) to openai/cheap (after)" in shown
        assert "Kappa" in shown
        assert "Recall" not in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--strike", "r1"], "Name the run"),
        (["latest"], "Give --strike"),
        (["latest", "--strike", "r1", "--rubric", "mine.md"], "Give --strike"),
        (["latest", "--strike", "r1"], "has no rule 'r1'"),
        (["latest", "--reword", "r1"], "RULE_ID=TEXT"),
        (["latest", "--reword", "r1= "], "has no text"),
        (["latest", "--rubric", "mine.md"], "mine.md: No such file"),
        (["latest", "--strike", "r1", "--model", "openai/other"], "give --base-url"),
    ],
)
def test_a_revision_that_makes_no_sense_is_refused(workspace, arguments, message):
    saved_run(workspace)
    assert message in cli("revise", *arguments, status=2).stderr
