"""An exported judge as a scorer for `mlflow.genai.evaluate`."""

from pathlib import Path
from typing import Any

from rubric_opt.data.labels import read_outputs
from rubric_opt.tracking.model import read_model


def mlflow_scorer(model: str | Path) -> Any:
    """A scorer from the folder that `export mlflow` wrote. Its feedback is true for a pass."""
    from mlflow.entities import AssessmentError, AssessmentSource, Feedback
    from mlflow.genai import scorer

    exported = read_model(Path(model))
    judge, criterion = exported.judge(), exported.criterion
    source = AssessmentSource("LLM_JUDGE", exported.spec.endpoint.model)

    def judged(inputs: Any, outputs: Any, expectations: dict[str, Any] | None = None) -> Any:
        [item] = read_outputs([_as_trace(inputs, outputs, expectations or {})], criterion)
        verdict = judge(**item.fields)
        return Feedback(
            name=criterion.name,
            value=verdict.passed,
            rationale=verdict.reason or None,
            error=AssessmentError("UNUSABLE_REPLY", verdict.error) if verdict.error else None,
            source=source,
            metadata={"score": str(verdict.score), "judge": exported.title},
        )

    return scorer(judged, name=criterion.name, description=exported.title)


def _as_trace(inputs: object, outputs: object, expectations: dict[str, Any]) -> dict[str, object]:
    """A row of `search_traces`, so that the judge sees what labelled traces showed it in tuning."""
    return {
        "trace_id": "scored",
        "request_time": None,
        "request": inputs,
        "response": outputs,
        "assessments": [
            {"assessment_name": name, "expectation": {"value": value}}
            for name, value in expectations.items()
        ],
    }
