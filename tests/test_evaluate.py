import json

import pytest

from tests.support.server import ScriptedServer, answer_batch
from tests.support.world import RUDE, World, make_rows, make_workspace


@pytest.fixture
def server(tmp_path):
    make_workspace(tmp_path)
    with ScriptedServer(World()) as server:
        yield server


@pytest.fixture
def evaluate(cli, server):
    command = "evaluate", "--criterion", "support", "--model", "openai/m", "--base-url", server.url
    return lambda *options, status=0: cli(*command, *options, status=status)


def test_the_authors_rubric_is_scored_on_the_holdout_and_marked_unsigned(evaluate):
    result = evaluate()

    assert (result["items"], result["recall"], result["signed"]) == (48, 1, False)
    assert 0 < result["specificity"] == result["reasoning_agreement"] < 0.5


def test_given_data_is_scored_whole(evaluate, tmp_path):
    rows = make_rows(10, defects=(RUDE,), seed=1)
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, rows)))

    result = evaluate("--data", "new.jsonl")

    assert (result["items"], result["balanced_accuracy"]) == (10, 1)


def test_a_check_asks_afresh_and_exits_1_under_its_bar(evaluate, server):
    first = evaluate()["usage"]["calls"]
    assert evaluate()["usage"]["calls"] == 0

    assert evaluate("--fail-under", "recall=0.9")["usage"]["calls"] == first
    failed = evaluate("--fail-under", "recall=0.9", "--fail-under", "specificity=0.9", status=1)
    assert [line.split()[0] for line in failed["shortfalls"]] == ["specificity"]


@pytest.mark.parametrize("bar", ["specificity", "speed=1", "recall=90", "recall=nan", "nmse=0.1"])
def test_a_bar_that_cannot_be_checked_is_refused(evaluate, server, bar):
    assert "--fail-under" in evaluate("--fail-under", bar, status=2)["error"]
    assert not server.requests


def test_batch_mode_gives_the_same_scores(evaluate, server, tmp_path):
    options = "--fail-under", "recall=0.9", "--batch-dir", "batches"
    for _wave in ("verdicts", "reasons"):
        evaluate(*options, status=4)
        answer_batch(tmp_path / "batches", World())
    result = evaluate(*options)

    assert not server.requests
    assert result["objective"] == evaluate()["objective"]
