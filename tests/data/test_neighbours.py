"""Labels from promptfoo and MLflow.

promptfoo 0.126.0 ran promptfooconfig.yaml, and exported results.json after a script had clicked
the thumbs in its viewer. MLflow 3.19 wrote mlflow_traces.jsonl.
"""

import json
from pathlib import Path

import pytest

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.errors import InputError
from rubric_opt.data.labels import read_labels, read_outputs

FIXTURES = Path(__file__).with_name("fixtures")
TRACES = FIXTURES / "mlflow_traces.jsonl"
CRITERION = Criterion(name="helpful")
REFUNDS = ("How long do refunds take?", "Refunds reach your card within five working days.", 1, ())
ADDRESS = ("Can I change my address?", "Maybe.", 0, ("It does not say how.",))


def summary(labels):
    return {(*item.fields.values(), item.target, item.rationales) for item in labels.items}


def test_promptfoo_tests_keep_their_labels_and_holdout():
    labels = read_labels(FIXTURES / "promptfoo/promptfooconfig.yaml", CRITERION)
    assert summary(labels) == {REFUNDS, ADDRESS, ("What is my agent's number?", "007", 0, ())}
    assert [item.split for item in labels.items] == [None, "holdout", None]
    assert labels.unlabelled == 1


def test_only_thumbs_count_in_promptfoo_results():
    labels = read_labels(FIXTURES / "promptfoo/results.json", CRITERION)
    assert summary(labels) == {REFUNDS, ADDRESS, ("Do you ship abroad?", "No, sorry.", 1, ())}
    assert labels.unlabelled == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- vars: {answer: 'file://../private.txt'}", "under the tests' folder"),
        ("providers: [echo]\ntests: file://golden.yaml", "keeps its tests in 'file://golden.yaml'"),
    ],
)
def test_promptfoo_references_that_are_not_followed_are_refused(tmp_path, text, message):
    (tmp_path / "private.txt").write_text("Not for a model.")
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "tests/a.yaml", CRITERION)


def test_only_current_human_assessments_count_in_traces():
    labels = read_labels(TRACES, CRITERION)
    assert summary(labels) == {REFUNDS, ADDRESS, ("What is my agent's number?", "007", 1, ())}
    assert [rating.rater for rating in labels.items[-1].ratings] == ["rater-1", "rater-2"]
    assert labels.unlabelled == 1
    assert len(list(read_outputs(TRACES, CRITERION))) == 4


def test_one_of_several_assessments_must_be_chosen():
    with pytest.raises(InputError, match="it has 'helpful', 'tone'"):
        read_labels(TRACES, Criterion(name="other"))
    labels = read_labels(TRACES, Criterion(name="other", columns={"label": "Tone"}))
    assert summary(labels) == {(*REFUNDS[:2], 0, ("Curt.",))}


def test_a_trace_without_spans_is_not_read_from_its_preview():
    trace = json.loads(TRACES.read_text().splitlines()[0]) | {"data": {"spans": []}}
    with pytest.raises(InputError, match="without its spans"):
        read_labels([trace], CRITERION)


def test_a_damaged_trace_names_its_row():
    with pytest.raises(InputError, match="row 1 looks like a record of promptfoo's or MLflow's"):
        read_labels([{"info": {"trace_id": "tr-1"}}], CRITERION)


def test_an_expectation_may_have_any_name():
    trace = json.loads(TRACES.read_text().splitlines()[0])
    trace["info"]["assessments"] = [{"assessment_name": 1.5, "expectation": {"value": "a"}}]
    assert next(read_outputs([trace], CRITERION)).row["1.5"] == "a"


def test_a_users_column_is_not_taken_for_assessments():
    rows = [{"output": "a", "label": 1, "human_assessments": [True]}]
    assert read_labels(rows, CRITERION).items[0].passed


def test_chat_traces_are_read_from_a_real_mlflow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    import mlflow
    from mlflow.entities import AssessmentSource

    client = mlflow.MlflowClient()
    experiment = client.create_experiment("support")
    question, answer, _, (reason,) = ADDRESS
    request = {"model": "m", "messages": [{"role": "user", "content": question}]}
    span = client.start_trace("chat", inputs=request, experiment_id=experiment)
    client.end_trace(span.trace_id, outputs={"choices": [{"message": {"content": answer}}]})
    mlflow.flush_trace_async_logging()
    person = AssessmentSource(source_type="HUMAN", source_id="rater-1")
    mlflow.log_feedback(trace_id=span.trace_id, value="no", rationale=reason, source=person)

    frame = mlflow.search_traces(locations=[experiment])
    traces = client.search_traces(locations=[experiment])
    for source in ("mlflow://support", frame, frame.drop(columns="trace"), traces):
        assert summary(read_labels(source, CRITERION)) == {ADDRESS}
    with pytest.raises(InputError, match="no experiment 'sales'"):
        read_labels("mlflow://sales", CRITERION)
