"""The MLflow model in other processes and on Spark, and the scorer."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from rubric_opt import RubricOptError, mlflow_scorer
from tests.support.exports import ROWS, cli, exported, live_verdicts, rows_file, sign
from tests.support.runs import NAME

WITH_A_GAP = [*ROWS, {"input": None, "output": "No question."}]
EVALUATION = f"""
import json
from rubric_opt import mlflow_scorer
import mlflow

with open("data.json") as file:
    result = mlflow.genai.evaluate(json.load(file), scorers=[mlflow_scorer("model")])
traces = mlflow.search_traces(run_id=result.run_id, return_type="list")
found = [each for trace in traces for each in trace.search_assessments("{NAME}")]
feedback = [(each.value, each.rationale or "", each.error_message) for each in found]
with open("evaluated.json", "w") as file:
    json.dump([feedback, result.metrics], file)
"""
SPARK_JOB = """
import json, mlflow
from pyspark.sql import SparkSession

spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .getOrCreate()
)
judge = mlflow.pyfunc.spark_udf(spark, "model")
rows = spark.read.json("rows.jsonl").select(judge("input", "output").alias("v")).select("v.*")
with open("spark.json", "w") as file:
    json.dump([row.asDict() for row in rows.collect()], file)
spark.stop()
"""


def judged_by_the_command(rows):
    result = cli("judge", rows_file(rows), "--criterion", NAME, "--out", "verdicts.jsonl")
    assert result.exit_code == 0, result.output
    words = {True: "pass", False: "fail", None: "error"}
    return [
        {"verdict": words[row["pass"]], "error": row["error"] or ""}
        | {name: row[name] for name in ("score", "reason", "grade") if name in row}
        for row in map(json.loads, Path("verdicts.jsonl").read_bytes().splitlines())
    ]


def test_mlflow_serves_the_model_without_its_workspace(server):
    sign(server.url)
    expected, model = judged_by_the_command(WITH_A_GAP), exported("mlflow", "model")
    shutil.rmtree("programs")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["-m", model, "--env-manager", "local", "-h", "127.0.0.1", "-p", str(port)]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "RUBRIC_OPT_MODEL": "openai/another"}

    @retry(
        retry=retry_if_exception_type(requests.ConnectionError),
        stop=stop_after_delay(180),
        wait=wait_fixed(0.3),
    )
    def invoke():
        assert process.poll() is None
        url = f"http://127.0.0.1:{port}/invocations"
        return requests.post(url, json={"dataframe_records": WITH_A_GAP}, timeout=120)

    command = ["mlflow", "models", "serve", *options]
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        try:
            assert invoke().json() == {"predictions": expected}
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert {body["model"] for body in server.requests} == {"judge-a"}


def test_spark_gives_the_verdicts_of_the_judge_command(server):
    pytest.importorskip("pyspark", reason="the spark extra is not installed")
    sign(server.url, settings="scale = {low = 1, high = 5}")
    expected = judged_by_the_command(WITH_A_GAP)
    exported("mlflow", "model")
    local = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    subprocess.run(
        [sys.executable, "-c", SPARK_JOB], env=os.environ | local, check=True, timeout=600
    )
    assert json.loads(Path("spark.json").read_text()) == expected


def test_the_scorer_judges_in_mlflow_genai_evaluate(server, folder, monkeypatch):
    sign(server.url, settings='fields = ["input", "output", "reference"]')
    rows = [row | {"reference": "Because."} for row in [ROWS[1], *ROWS[-4:]]]
    verdicts = live_verdicts(rows)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/evaluation.db")
    data = [
        {
            "inputs": {"question": row["input"]},
            "outputs": {"choices": [{"message": {"content": row["output"]}}]},
            "expectations": {"reference": row["reference"]},
        }
        for row in rows
    ]

    Path("data.json").write_text(json.dumps(data), "utf-8")
    exported("mlflow", "model")

    # MLflow's tracing keeps process-wide state, which other tests have set.
    subprocess.run([sys.executable, "-c", EVALUATION], check=True)

    feedback, metrics = json.loads(Path("evaluated.json").read_text("utf-8"))
    assert set(map(tuple, feedback)) == {(one.passed, one.reason, one.error) for one in verdicts}
    assert metrics[f"{NAME}/mean"] == sum(map(bool, verdicts)) / (len(rows) - 1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"format": 1', '"format": 2', "upgrade"), ('"template": ', '"template": 9', "template 9")],
)
def test_an_export_that_this_release_cannot_honour_is_refused(old, new, message, server):
    sign(server.url)
    stored = exported("mlflow", "model") / "data" / "judge.json"
    stored.write_text(stored.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(RubricOptError, match=message):
        mlflow_scorer("model")
