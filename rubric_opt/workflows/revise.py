"""A reviewer's own change to a rubric, scored as a new run."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rubric_opt.core.errors import InputError
from rubric_opt.core.rubric import Edit, Rubric
from rubric_opt.core.run import RunRecord
from rubric_opt.data.rows import source_name
from rubric_opt.releases.judges import current_judge
from rubric_opt.releases.runs import load_run
from rubric_opt.releases.settings import as_settings
from rubric_opt.releases.workspace import Workspace, read_rubric
from rubric_opt.tracking.runs import Published
from rubric_opt.tuning.events import OnEvent
from rubric_opt.workflows.counted_client import OnProgress
from rubric_opt.workflows.tune import score_rubric


def revise(
    run: str | None = None,
    *,
    workspace: str | Path = ".",
    criterion: str | None = None,
    strike: Iterable[str] = (),
    reword: Mapping[str, str] | None = None,
    rubric: str | Path | None = None,
    data: str | None = None,
    on_event: OnEvent | None = None,
    on_progress: OnProgress | None = None,
    **models: Any,
) -> Published:
    """Strike or reword rules, or replace the whole rubric with a file's text, and score that.

    It starts from the run's rubric, model and labels; with no run, from the criterion's own.
    """
    home, seed = Workspace(workspace), 0
    if run is not None:
        record = load_run(home, run, criterion)
        start, data, models = record.tuned, data or _labels(home, record), _models(record, models)
        seed = int(record.settings.get("seed") or 0)
    elif criterion is not None:
        start = current_judge(home, criterion, models).spec
    else:
        raise InputError("Name the run to start from (or `latest`), or give --criterion.")
    revised = _revised(
        start.rubric, list(strike), reword or {}, None if rubric is None else home.path(rubric)
    )
    return score_rubric(
        start.criterion,
        revised,
        workspace=workspace,
        data=data,
        seed=seed,
        on_event=on_event,
        on_progress=on_progress,
        **models,
    )


def _revised(
    start: Rubric, strike: list[str], reword: Mapping[str, str], file: Path | None
) -> Rubric:
    if bool(strike or reword) == (file is not None):
        raise InputError("Give --strike or --reword to edit rules, or else --rubric FILE.")
    if file is not None:
        return read_rubric(file)
    for rule_id, text in reword.items():
        if not text.strip():
            raise InputError(f"--reword {rule_id} has no text; --strike removes a rule.")
        if rule_id in strike:
            raise InputError(f"Rule {rule_id} is both struck and reworded; choose one.")
    edits = [Edit(action="remove", rule=rule_id) for rule_id in dict.fromkeys(strike)]
    edits += [Edit(action="replace", rule=rule_id, text=text) for rule_id, text in reword.items()]
    return start.edited(edits)


def _labels(workspace: Workspace, record: RunRecord) -> str | None:
    """Where the run's labels are; None for the criterion's own."""
    if given := record.settings.get("data"):
        return str(given)
    if record.data.source != source_name(workspace.program(record.criterion).data):
        raise InputError(f"The run's labels were {record.data.source}; give them with --data.")
    return None


def _models(record: RunRecord, models: Mapping[str, Any]) -> dict[str, Any]:
    """The run's model settings, under the caller's."""
    given = {name: value for name, value in models.items() if value is not None}
    endpoint = record.tuned.endpoint
    reused = as_settings(endpoint)
    if given.get("model", endpoint.model) != endpoint.model:
        reused = {}
        if endpoint.base_url and "base_url" not in given and given["model"].startswith("openai/"):
            raise InputError(
                f"The run's model was served at {endpoint.base_url}; "
                f"give --base-url to say where {given['model']} is."
            )
    return reused | given
