"""Real promptfoo, against a scripted server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.exports import KEY, ROWS, exported, live_verdicts, rows_file, sign

PRELOAD = Path(__file__).parents[1] / "promptfoo" / "loopback_only.cjs"
pytestmark = pytest.mark.skipif(
    not shutil.which("promptfoo"), reason="promptfoo is not on PATH; .ci/run installs it"
)


def run_promptfoo(config: Path, *options: str) -> list[dict]:
    # A proxy on loopback would carry the telemetry past the preload.
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")} | {
        "NODE_OPTIONS": f"--require {json.dumps(str(PRELOAD))}",
        "PROMPTFOO_CONFIG_DIR": str(Path("promptfoo-state").resolve()),
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
        "PROMPTFOO_PYTHON": sys.executable,
    }
    command = ["promptfoo", "eval", "-c", config, "-o", "out.json", "--no-cache", "--no-table"]
    command += options
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert Path("out.json").exists(), done.stdout + done.stderr
    text = Path("out.json").read_text(encoding="utf-8")
    assert KEY not in text
    return sorted(json.loads(text)["results"]["results"], key=lambda row: row["testIdx"])


def assert_same_verdicts(results, verdicts):
    assert [row["success"] for row in results] == list(map(bool, verdicts))
    for row, verdict in zip(results, verdicts, strict=True):
        [graded] = row["gradingResult"]["componentResults"]
        if not verdict.error:
            assert (graded["score"], graded["reason"]) == (verdict.score, verdict.reason)


def taken_bodies(server):
    bodies = sorted(json.dumps(body["messages"]) for body in server.requests)
    settings = [body | {"messages": None} for body in server.requests]
    server.requests.clear()
    return bodies, settings


def test_llm_rubric_sends_the_same_requests_and_gives_the_same_verdicts(server):
    sign(server.url)
    structured = {"cast": ["a, b", "c"], "year": 1999, "more": {}}
    handwritten = [
        ({"vars": {"question": "Who?", "output": "Ann"}}, {"input": "Who?", "output": "Ann"}),
        ({"vars": {"output": "Alone"}}, {"input": "", "output": "Alone"}),
        (
            {"vars": {"input": 7, "output": "-"}, "providerOutput": structured},
            {"input": 7, "output": structured},
        ),
        (
            {"vars": {"output": "The prompt"}, "providerOutput": "The reply"},
            {"input": "The prompt", "output": "The reply"},
        ),
    ]
    verdicts = live_verdicts([*ROWS, *(row for _, row in handwritten)])
    ours = taken_bodies(server)
    config = exported("promptfoo", "pf", "--data", rows_file())
    with config.open("a", encoding="utf-8") as file:
        yaml.safe_dump([test for test, _ in handwritten], file, sort_keys=False)

    results = run_promptfoo(config)

    assert taken_bodies(server) == ours
    assert_same_verdicts(results, verdicts)
    assert [row["success"] for row in results[len(ROWS) - 6 : len(ROWS)]] == [0, 0, 0, 1, 1, 0]


def test_the_python_assertion_keeps_judging_as_the_exported_version(server):
    sign(server.url)
    rows = [ROWS[1], ROWS[4], *ROWS[-4:-2], ROWS[-1]]
    verdicts = live_verdicts(rows)
    ours = taken_bodies(server)
    config = exported("promptfoo", "exact.yaml", "--exact", "--data", rows_file(rows))
    sign(server.url, mark=0.1)

    results = run_promptfoo(config)

    assert taken_bodies(server) == ours
    assert_same_verdicts(results, verdicts)
    assert "No verdict" in results[-1]["gradingResult"]["reason"]


def test_a_test_that_lacks_a_judged_field_is_not_judged(server):
    sign(server.url, settings='fields = ["reference", "output"]\ncolumns = {reference = "Truth"}')
    tests = [{"vars": {"output": "score 1"}}, {"vars": {"output": "score 1", "Truth": "Yes"}}]
    Path("tests.yaml").write_text(yaml.safe_dump(tests))

    lacking, whole = run_promptfoo(exported("promptfoo", "judge.yaml"), "-t", "tests.yaml")

    assert (lacking["success"], whole["success"], server.calls) == (False, True, 1)
    assert 'needs the var "reference"' in lacking["error"]
