"""MLflow's `align`, with GEPA and with MemAlign. They need dspy<3.5, so another environment."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import dspy
import mlflow
from mlflow.entities import AssessmentSource
from mlflow.exceptions import MlflowException
from mlflow.genai.judges import make_judge
from mlflow.genai.judges.optimizers import GEPAAlignmentOptimizer, MemAlignOptimizer
from mlflow.genai.judges.optimizers.dspy_utils import append_input_fields_section

from experiments.optimizers.contest import Contest, Judge, Models, Row, Trail
from experiments.optimizers.gepa_watcher import GepaWatcher

_NAME = "benchmark"


def gepa(contest: Contest, models: Models, trail: Trail) -> None:
    """At its default budget, of four calls for each trace."""
    start, traces = _prepared(contest, models)

    def judge_with(instructions: str) -> Judge:
        complete = append_input_fields_section(instructions, start)
        return _as_judge(contest, _judge(contest, models, complete))

    options = {"callbacks": [GepaWatcher(trail, judge_with)]}
    optimizer = GEPAAlignmentOptimizer(
        model=f"openai:/{models.reflector}",
        gepa_kwargs={
            "num_threads": contest.concurrency,
            "seed": contest.seed,
            "gepa_kwargs": options,
        },
    )
    with trail.timing():
        start.align(traces, optimizer)


def memalign(contest: Contest, models: Models, trail: Trail) -> None:
    """Guidelines, and the five nearest examples in every verdict's prompt."""
    start, traces = _prepared(contest, models)
    trail.improved(_as_judge(contest, start))
    optimizer = MemAlignOptimizer(
        reflection_lm=f"openai:/{models.reflector}", embedding_model=f"openai:/{models.embedder}"
    )
    with trail.timing():
        aligned = start.align(traces, optimizer)
    trail.tried.update(aligned.guidelines)
    trail.improved(_as_judge(contest, aligned))


def _prepared(contest: Contest, models: Models) -> tuple[Any, list[Any]]:
    """The starting judge, and train and validation as traces: `align` takes only one set."""
    os.environ.update(
        OPENAI_API_KEY="unused", OPENAI_API_BASE=models.url, OPENAI_BASE_URL=models.url
    )
    dspy.configure_cache(enable_disk_cache=False, enable_memory_cache=True)
    rows, ids = contest.split("train", "validation"), []
    for row in rows:
        with mlflow.start_span("item") as span:
            shown = _shown(row)
            span.set_inputs(shown.get("inputs"))
            span.set_outputs(shown["outputs"])
            ids.append(span.trace_id)
    mlflow.flush_trace_async_logging()
    for trace_id, row in zip(ids, rows, strict=True):
        mlflow.log_feedback(
            trace_id=trace_id,
            name=_NAME,
            value=contest.label(row.passed),
            rationale=row.rationale or None,
            source=AssessmentSource("HUMAN", "rater-1"),
        )
    slots = "\n".join(f"{name.capitalize()}: {{{{ {name} }}}}" for name in _shown(rows[0]))
    return _judge(contest, models, f"{contest.rubric}\n\n{slots}"), list(map(mlflow.get_trace, ids))


def _judge(contest: Contest, models: Models, instructions: str) -> Any:
    return make_judge(
        name=_NAME,
        instructions=instructions,
        model=f"openai:/{models.judge}",
        feedback_value_type=Literal[contest.labels],
        inference_params={"temperature": models.temperature},
    )


def _shown(row: Row) -> dict[str, Any]:
    inputs = {name: text for name, text in row.fields.items() if name != "output"}
    return ({"inputs": inputs} if inputs else {}) | {"outputs": row.fields["output"]}


def _as_judge(contest: Contest, judge: Any) -> Judge:
    meanings = dict(zip(contest.labels, (True, False), strict=True))

    def verdict(row: Row) -> bool | None:
        try:
            return meanings.get(judge(**_shown(row)).value)
        except MlflowException:
            return None

    def verdicts(rows: Sequence[Row]) -> list[bool | None]:
        with ThreadPoolExecutor(contest.concurrency) as pool:
            return list(pool.map(verdict, rows))

    return verdicts
