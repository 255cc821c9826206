"""`rubric-opt init`."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import rubric_opt
from rubric_opt.cli.app import app
from rubric_opt.data.labels import read_labels
from rubric_opt.releases.workspace import Workspace
from rubric_opt.workflows.init import STARTERS

FIXTURES = Path(__file__).parent / "data" / "fixtures"
USUAL = "tone --data labels.csv --rubric 'Is it polite?'"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_labels(passing="yes", failing="no", header="Question,Answer,Label,Comment,Team"):
    rows = [f"q{n},a{n},{failing},Too curt.,007" for n in range(10)]
    rows += [f"q{n},a{n},{passing},,NA" for n in range(10, 24)]
    Path("labels.csv").write_text("\n".join([header, *rows, "q,unrated,,,x"]), encoding="utf-8")


def run(arguments):
    return CliRunner().invoke(app, ["init", *shlex.split(arguments)])


def stored(name="tone"):
    program = Workspace().program(name)
    return program, read_labels(program.data, program.criterion)


def copy(name="tone"):
    return [json.loads(line) for line in Workspace().dataset(name).read_bytes().splitlines()]


def test_it_says_what_it_understood_and_copies_every_row():
    write_labels()
    result = run(USUAL)
    assert result.exit_code == 0
    for said in (
        "Read 25 rows as 24 items (pass: 14, fail: 10), 10 with a rationale.",
        "Skipped 1 row with no label, from labels.csv row 26.",
        "Too curt.",
        "not shown to the judge: Team.",
        "Next: rubric-opt tune --criterion tone",
    ):
        assert said in result.stdout
    assert Path("programs/tone/criterion.toml").read_text() == "format = 1\n"
    assert stored()[0].rubric.text == "Is it polite?"
    first = {"input": "q0", "output": "a0", "label": "fail", "rationale": "Too curt."}
    assert (copy()[0], len(copy())) == (first | {"Team": "007"}, 25)


def test_json_and_model_options():
    write_labels()
    result = run(f"{USUAL} --json --model openai/m --base-url http://127.0.0.1:9/v1")
    summary = json.loads(result.stdout)
    assert (summary["items"], summary["unlabelled"], summary["not_ready"]) == (24, 1, None)
    assert summary["columns"]["output"] == "Answer"
    assert stored()[0].criterion.models.model == "openai/m"


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("title,blurb,ok,why_bad,x", "input=title output=blurb label=ok rationale=why_bad"),
        ("output,final,label,comment,input", "input=output output=final"),
        ("question,answer,mine,comment,label", "label=mine"),
        ("question,answer,label,comment,id", "group=question id=answer"),
    ],
)
def test_the_copy_reads_as_the_mapped_file_did(header, options):
    write_labels(header=header)
    assert run(USUAL + "".join(f" --column {pair}" for pair in options.split())).exit_code == 0
    item = stored()[1].items[0]
    assert item.fields == {"input": "q0", "output": "a0"}
    assert (item.passed, item.rationales) == (False, ("Too curt.",))
    assert "007" in copy()[0].values()


def test_fields_may_be_given_by_the_files_own_names():
    write_labels(header="Question,Answer,Label,Comment,Style Guide")
    assert run(f"{USUAL} --fields 'question,Style Guide,answer'").exit_code == 0
    assert stored()[1].items[0].fields == {"input": "q0", "style_guide": "007", "output": "a0"}


@pytest.mark.parametrize(
    "names", [("Good", "bad"), ("safe", "unsafe"), ("non-toxic", "toxic"), ("specific", "vague")]
)
def test_label_names_are_inferred_when_the_direction_is_plain(names):
    write_labels(*names)
    assert run(USUAL).exit_code == 0
    program, labels = stored()
    assert program.criterion.labels == (names[0].lower(), names[1])
    assert sum(item.passed for item in labels.items) == 14


@pytest.mark.parametrize("names", [("formal", "informal"), ("negative", "positive"), ("A", "B")])
def test_other_label_names_must_be_given(names):
    write_labels(*names)
    assert "say which one passes" in run(USUAL).stderr
    assert run(f"{USUAL} --labels {','.join(names)}").exit_code == 0
    assert sum(item.passed for item in stored()[1].items) == 14


def test_grades_need_their_scale():
    Path("labels.csv").write_text("output,score\na,1\nb,2\nc,5\nd,2.0\n")
    assert "--scale 1-5" in run(USUAL).stderr
    result = run(f"{USUAL} --scale 1-5")
    assert "Tuning needs at least 20 items" in result.stdout
    assert [row["label"] for row in copy()] == [1, 2, 5, 2]


def test_one_sheet_per_rater_becomes_one_row_per_rating():
    for rater in ("rater-1", "rater-2"):
        Path(f"{rater}.csv").write_text("answer,label\na,yes\n")
    run("tone --data rater-1.csv --data rater-2.csv --rubric 'Is it polite?'")
    assert [rating.rater for rating in stored()[1].items[0].ratings] == ["rater-1", "rater-2"]


@pytest.mark.parametrize("name", ["mlflow_traces.jsonl", "promptfoo/results.json"])
def test_other_tools_files_are_copied_as_plain_rows(name):
    created = rubric_opt.init("helpful", data=FIXTURES / name, rubric="Does it help?")
    assert stored("helpful")[1].items == created.labels.items


def test_python_takes_a_frame_and_a_rubric_file(tmp_path):
    frame = pd.DataFrame({"answer": ["好", "b"], "label": [1.0, None], "cost": [None, 0.5]})
    (tmp_path / "r.md").write_text("\ufeff礼貌吗？\r\n", encoding="utf-8")
    rubric_opt.init("tone", data=frame, rubric=tmp_path / "r.md", workspace=tmp_path / "w")
    assert Workspace("w").program("tone").rubric.text == "礼貌吗？"
    first = Workspace("w").dataset("tone").read_text(encoding="utf-8").splitlines()[0]
    assert first == '{"output": "好", "label": "pass", "cost": null}'


@pytest.mark.parametrize("text", ["礼貌吗？", "Polite and/or kind?", "Be fair. " * 1000])
def test_any_sentence_is_a_rubric(text):
    rubric_opt.init("tone", template="safety", rubric=text)
    assert Workspace().program("tone").rubric.text == text.strip()


@pytest.mark.parametrize("template", sorted(path.name for path in STARTERS.iterdir()))
def test_each_starter_works_with_and_without_labels(template):
    assert template in run("--help").stdout
    assert run(f"bare --template {template}").exit_code == 0
    assert not Workspace().dataset("bare").exists()
    row = {"query": "q", "contexts": ["c"], "ground_truth": "r", "response": "a", "label": 0}
    rubric_opt.init("fed", template=template, data=[row])
    program, labels = stored("fed")
    assert program.rubric == Workspace().program("bare").rubric
    assert all(labels.items[0].fields.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tone --data labels.csv --rubric rubirc.md", "no rubric file 'rubirc.md'"),
        ("tone --data labels.csv --rubric 'my notes/tone v2.txt'", "no rubric file"),
        ("tone --data labels.csv --rubric rubrics/tone", "no rubric file"),
        ("tone --data labels.csv --rubric ' '", "rubric is empty"),
        ("tone --data labels.csv", "Give both --data and --rubric"),
        ("tone --template tone", "there are: answer_relevance,"),
        ("../tone --template safety", "cannot name a criterion"),
        (f"{USUAL} --column output=Anwser", "no column 'Anwser'"),
        (f"{USUAL} --column outptu=Answer", "'outptu' is none of ours"),
        (f"{USUAL} --column output", "OURS=THEIRS"),
        (f"{USUAL} --fields team", "must include output"),
        (f"{USUAL} --fields output,label", "may never see"),
        (f"{USUAL} --fields output,comment", "may never see"),
        (f"{USUAL} --labels good", "two names"),
        (f"{USUAL} --labels a,b --scale 0-4", "not both"),
        (f"{USUAL} --scale 0-100", "3 to 11 grades"),
        (f"{USUAL} --scale five", "as in 0-4"),
        (f"{USUAL} --model gpt", "must be openai/NAME"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(arguments, message):
    write_labels()
    result = run(arguments)
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["labels.csv"]


@pytest.mark.parametrize(
    "name", ["programs/tone/criterion.toml", "programs/tone/rubric.md", "datasets/tone.jsonl"]
)
def test_nothing_is_overwritten(name):
    write_labels()
    Path(name).parent.mkdir(parents=True)
    Path(name).write_text("Mine.")
    result = run(USUAL)
    assert (result.exit_code, Path(name).read_text()) == (2, "Mine.")
    assert list(Path().glob("*/**/*.*")) == [Path(name)]


def test_labels_already_in_their_place_are_left_as_they_are():
    Path("datasets").mkdir()
    Path("datasets/tone.jsonl").write_text(text := '{"blurb": "a", "label": "yes"}')
    run("tone --data datasets/tone.jsonl --rubric 'Is it polite?' --column output=blurb")
    assert Path("datasets/tone.jsonl").read_text() == text
    assert stored()[1].items[0].fields["output"] == "a"
