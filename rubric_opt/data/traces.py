"""MLflow traces, and the assessments that people left on them."""

import json
from collections.abc import Iterator
from typing import Any

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.errors import InputError
from rubric_opt.data.cells import Row, as_text
from rubric_opt.data.columns import listed, names_for, plain_name

_RATINGS = "human_assessments"


class _Ratings(list[dict[str, object]]):
    """A trace's human assessments. The type tells them from a user's column of the same name."""


def search(experiment: str) -> Iterator[object]:
    """The traces of the named experiment at MLflow's tracking URI, oldest first."""
    from mlflow import MlflowClient, is_tracking_uri_set

    if not is_tracking_uri_set():
        raise InputError(f"Set MLFLOW_TRACKING_URI to the MLflow that holds {experiment!r}.")
    client = MlflowClient()
    found = client.get_experiment_by_name(experiment)
    if found is None:
        raise InputError(
            f"There is no experiment {experiment!r} at MLFLOW_TRACKING_URI; check both."
        )
    token = None
    while True:
        page = client.search_traces(
            locations=[found.experiment_id], order_by=["timestamp_ms ASC"], page_token=token
        )
        yield from (trace.to_dict() for trace in page)
        if not (token := page.token):
            return


def flattened(row: Row) -> Row:
    """A trace, or a row of `search_traces`, as plain columns. Any other row is left as it is."""
    trace: Any = row.values
    if "trace_id" in trace and "assessments" in trace and "request_time" in trace:
        if not isinstance(trace.get("trace"), str):
            return Row(_columns(trace, trace["request"], trace["response"]), row.place)
        trace = json.loads(trace["trace"])
    if not (isinstance(trace.get("info"), dict) and "trace_id" in trace["info"]):
        return row
    roots = [span for span in trace["data"].get("spans", ()) if not span.get("parent_span_id")]
    if not roots:
        raise InputError(
            f"{row.place} is a trace without its spans, and its previews may be cut short; "
            "export the traces with their spans."
        )
    request, response = (
        json.loads(roots[0]["attributes"].get(f"mlflow.span{end}", "null"))
        for end in ("Inputs", "Outputs")
    )
    return Row(_columns(trace["info"], request, response), row.place)


def one_row_per_rating(rows: list[Row], criterion: Criterion, where: str) -> list[Row]:
    """Flattened traces as label rows, for the one assessment that the criterion is about."""
    ratings: list[Any] = [row.values.get(_RATINGS) for row in rows]
    if not all(isinstance(own, _Ratings) for own in ratings):
        return rows
    names = sorted({rating["name"] for own in ratings for rating in own})
    mapped = criterion.columns.get("label", "")
    wished = [name for name in map(plain_name, (mapped, criterion.name)) if name in names]
    if not wished and len(names) != 1:
        raise InputError(
            f"{where} has no human assessment named {mapped or criterion.name!r}; "
            f"it has {listed(names)}. "
            "Choose one with `init --column label=NAME`, or under [columns] in criterion.toml."
        )
    chosen = (wished or names)[0]
    # A mapping names the assessment, so that is what its column is called.
    column = mapped if mapped and plain_name(mapped) == chosen else "label"
    return [
        Row(
            {name: value for name, value in row.values.items() if name != _RATINGS}
            | {column: rating.get("value")}
            | {"rationale": rating.get("rationale"), "rater": rating.get("rater")},
            row.place,
        )
        for row, own in zip(rows, ratings, strict=True)
        for rating in [each for each in own if each["name"] == chosen] or [{}]
    ]


def _columns(info: Any, request: object, response: object) -> dict[str, object]:
    current = [each for each in info.get("assessments") or () if each.get("valid") is not False]
    expectations = {
        str(each["assessment_name"]): each["expectation"].get("value")
        for each in current
        if each.get("expectation")
    }
    ratings = [
        {
            "name": plain_name(each["assessment_name"]),
            "value": each["feedback"].get("value"),
            "rationale": each.get("rationale"),
            "rater": _rater(each["source"].get("source_id")),
        }
        for each in current
        if each.get("feedback") and each["source"]["source_type"] == "HUMAN"
    ]
    session = (info.get("trace_metadata") or {}).get("mlflow.trace.session")
    texts = _spread(request, "input") | _spread(response, "output")
    return {**expectations, **texts, "id": info["trace_id"], _RATINGS: _Ratings(ratings)} | (
        {"group": session} if session else {}
    )


def _rater(source_id: object) -> object:
    return None if source_id == "default" else source_id  # MLflow's word for nobody.


def _spread(value: Any, ours: str) -> dict[str, object]:
    """A request or response as its text, and as columns where it has named parts."""
    if not isinstance(value, dict):
        return {ours: value}
    if isinstance(choices := value.get("choices"), list) and choices:
        return {ours: _said(choices[0].get("message") or {"content": choices[0].get("text")})}
    if value.get("object") == "response":
        return {ours: "\n".join(_said(m) for m in value["output"] if m.get("type") == "message")}
    if value.get("role") == "assistant":
        return {ours: _said(value)}
    if isinstance(messages := value.get("messages"), list) and messages:
        if ours == "output" or len(messages) == 1:
            return {ours: _said(messages[-1])}
        return {ours: "\n\n".join(f"{m.get('role', m.get('type'))}: {_said(m)}" for m in messages)}
    named = [name for name in value if plain_name(name) in names_for(ours)]
    main = named if len(named) == 1 else list(value)
    parts = {name: part for name, part in value.items() if main != [name]}
    return parts | {ours: value[main[0]] if len(main) == 1 else value}


def _said(message: Any) -> str:
    content = message.get("content") or message.get("tool_calls")
    if isinstance(content, list):
        return "\n".join(
            as_text(part.get("text", part) if isinstance(part, dict) else part) for part in content
        )
    return as_text(content)
