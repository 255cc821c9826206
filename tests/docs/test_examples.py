"""The docs' commands and examples, run as written against the scripted server."""

import csv
import itertools
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from typer.testing import CliRunner

import rubric_opt
from rubric_opt.cli.app import app
from rubric_opt.releases import signoff
from rubric_opt.releases.workspace import Workspace
from tests.conftest import clear_settings
from tests.docs.pages import ROOT, blocks, command_lines
from tests.monitoring.rating import fill_in, read_jsonl, write_jsonl
from tests.support.runs import made_up_run
from tests.support.server import ScriptedServer
from tests.support.world import RUBRIC, World, make_rows

TRAFFIC = make_rows(60, seed=1)
# These need a server or a batch service of the reader's own, or run until stopped.
NOT_RUN = ("--base-url", "localhost", "--batch-dir", "client.batches", "rubric-opt ui")


@pytest.fixture(scope="module")
def server():
    drafts = itertools.cycle(row["output"] for row in TRAFFIC)

    def respond(body):
        return World()(body) if "response_format" in body else next(drafts)

    with ScriptedServer(respond, key="your-key", record=False) as running:
        yield running


def point_at(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", server.key)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


def follow(page, names, before=lambda words: None, skip=()):
    """Run a page from the top. `before` does the reader's part, and may fill in placeholders."""
    printed = []
    for language, code in blocks(ROOT / "docs" / page):
        if language == "python" and not any(sign in code for sign in NOT_RUN):
            exec(code, names)
        for words in command_lines(language, code):
            line = " ".join(["rubric-opt", *words])
            if not any(sign in line for sign in (*NOT_RUN, *skip)):
                result = CliRunner().invoke(
                    app, before(words) or words, input="y\n", catch_exceptions=False
                )
                assert result.exit_code == 0, f"{line}\n{result.output}"
                printed.append(result.output)
    return "".join(printed)


def write_csv(path, header, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.fixture(scope="module")
def tutorial(server, tmp_path_factory):
    """The folder that the tutorial leaves behind, and all that it printed."""
    folder, names = tmp_path_factory.mktemp("tutorial"), {}

    def before(words):
        if words[0] == "sample":
            for row in TRAFFIC:
                names["answer"](row["input"])
        if words[0] == "drift":
            fill_in("week.xlsx")

    with chdir(folder), pytest.MonkeyPatch.context() as monkeypatch:
        clear_settings(monkeypatch)
        point_at(server, monkeypatch)
        header = dict(blocks(ROOT / "docs/tutorial.md"))["csv"].splitlines()[0].split(",")
        words = {"pass": "yes", "fail": "no"}
        rows = (
            [r["input"], r["output"], words[r["label"]], r.get("rationale")] for r in make_rows()
        )
        write_csv("labels.csv", header, rows)
        printed = follow("tutorial.md", names, before)
        return folder, printed + names["answer"]("Is anything live?")


@pytest.fixture
def workspace(tutorial, server, tmp_path, monkeypatch):
    """A copy of the tutorial's folder, with a hosted model in place of the embedded one."""
    shutil.copytree(tutorial[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    point_at(server, monkeypatch)
    monkeypatch.setenv("RUBRIC_OPT_MODEL", "openai/gpt-4o-mini")


def test_the_tutorial(tutorial):
    folder, printed = tutorial
    for sign in ("Improved.", "Version 1 of support is live", "No drift.", "rolled back version 1"):
        assert sign in printed
    assert printed.endswith("A colleague will reply shortly.")
    assert {"served", "revised"} <= {r["decision"] for r in read_jsonl(folder / "decisions.jsonl")}


@pytest.mark.usefixtures("workspace")
def test_labels():
    rows = ([r["input"], r["output"], r["label"], r.get("rationale")] for r in TRAFFIC)
    write_csv("labels.csv", ["question", "answer", "label", "comment"], rows)
    Path("rubric.md").write_text(RUBRIC, "utf-8")

    def before(words):
        if "output=response" in words:
            rows = ([r["input"], "Help.", r["output"], r["label"]] for r in TRAFFIC)
            write_csv("labels.csv", ["question", "answer", "response", "label"], rows)

    assert follow("labels.md", {}, before).count("Wrote programs") == 3


@pytest.mark.usefixtures("workspace")
def test_concepts_models_and_python():
    names = {}
    assert "balanced_accuracy" in follow("concepts.md", names)
    assert "Dollars" in follow("models.md", names, skip=["--max-calls"])
    follow("python.md", names)
    assert names["evaluation"].shortfalls == ()


@pytest.mark.usefixtures("workspace")
def test_release():
    [run] = rubric_opt.runs()
    first, second, _ = (rule.id for rule in run.tuned.rubric.rules)
    Path("mine.md").write_text(f"{RUBRIC} Fail jargon.", "utf-8")
    meant = {"RUN": run.run_id, "NAME": "support", "r3f2a1": first, "r9c04e": second}

    def before(words):
        return ["=".join(meant.get(part, part) for part in word.split("=")) for word in words]

    follow("release.md", {}, before, skip=["--override"])  # The Python example promotes that run.
    assert rubric_opt.history("support")[-1].note == "Approved in code review."
    assert [run.optimizer for run in rubric_opt.runs()] == ["gepa", "manual", "manual", "gepa"]


@pytest.mark.usefixtures("workspace")
def test_serving():
    write_csv("outputs.csv", ["output"], ([row["output"]] for row in TRAFFIC))
    write_jsonl("outputs.jsonl", ({"output": row["output"], "flagged": "yes"} for row in TRAFFIC))
    home = Workspace()
    for name in ("specificity", "spoiler_free"):
        run = made_up_run(home, criterion=name, tuned=rubric_opt.Judge.load(name).spec)
        signoff.promote(
            home, signoff.plan_promotion(home, run, "A test."), "release-lead", None, "A test."
        )
    names = {"my_model": lambda prompt: "It has a heist in a laundry."}
    follow("serving.md", names, skip=["rubric-opt tune"])
    assert names["text"] == "It has a heist in a laundry."
    assert {row["tier"] for row in read_jsonl("verdicts.jsonl")} == {"strong"}


@pytest.mark.usefixtures("workspace")
def test_monitoring():
    rubric_opt.promote("latest", approver="release-lead")
    decisions = read_jsonl("decisions.jsonl")
    write_jsonl("decisions.jsonl", (row | {"time": "2027-01-05T12:00:00Z"} for row in decisions))

    def before(words):
        if words[0] == "drift":
            sheets = sorted(Path().glob(words[1]))
            for sheet in sheets:
                fill_in(sheet)
            return ["drift", *map(str, sheets), *words[2:]]
        if "--pairs" in words:
            fill_in("pairs.xlsx", lambda row: {"same": "yes"})
        return None

    names = {}
    assert "No drift." in follow("monitoring.md", names, before)
    assert not names["check"].drift
