"""Hand the live judge to another tool."""

import logging
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rubric_opt.core.errors import InputError
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.data.labels import read_outputs
from rubric_opt.data.rows import Source, source_name
from rubric_opt.models.address import base_url, key_variable
from rubric_opt.models.cache import Cache
from rubric_opt.models.negotiation import Dialects
from rubric_opt.models.wire import SCHEMA, Dialect
from rubric_opt.releases.judges import CurrentJudge, current_judge
from rubric_opt.releases.workspace import Workspace
from rubric_opt.roles.judge import JudgeProgram
from rubric_opt.serving.exported import ExportedJudge, ExportedProgram
from rubric_opt.tracking.model import save_model
from rubric_opt.workflows.export.destination import deliver
from rubric_opt.workflows.export.promptfoo import config_text

TARGETS = ("promptfoo", "mlflow", "dspy")
_NO_SCHEMA = "llm-rubric needs a server that enforces a JSON schema, so --exact is used."
_NEEDS_PYTHON = "The assertion runs in Python: set PROMPTFOO_PYTHON to one that has rubric-opt."


@dataclass(frozen=True)
class Export:
    """What was written."""

    path: Path
    """What the other tool opens: promptfoo's config file, else the folder."""
    judge: ExportedJudge
    notes: tuple[str, ...]


def export(
    target: str,
    criterion: str,
    out: str | Path,
    *,
    draft: bool = False,
    exact: bool = False,
    data: Source | None = None,
    workspace: str | Path = ".",
    **models: Any,
) -> Export:
    """Write the live judge for promptfoo, mlflow or dspy. It calls no model and writes no key.

    `out` is a folder, or for promptfoo a .yaml file. `exact` and `data` are promptfoo's: a Python
    assertion in place of `llm-rubric`, and rows to write as tests.
    """
    if target not in TARGETS:
        raise InputError(f"Cannot export to {target!r}; choose {', '.join(TARGETS)}.")
    if target != "promptfoo" and (exact or data is not None):
        raise InputError(f"--exact and --data are for promptfoo; leave them out for {target}.")
    home = Workspace(workspace)
    path = home.path(out)
    current = current_judge(home, criterion, models)
    if not (current.version or draft):
        raise InputError(
            f"No version of {criterion!r} is live; promote a run, or give --draft to export the "
            "author's rubric, unsigned."
        )
    judge = _frozen(current)
    notes = [*current.notes, _needs(judge.spec)]
    if target == "promptfoo" and path.suffix.lower() not in (".yaml", ".yml"):
        path /= "promptfooconfig.yaml"
    folder, name = (path.parent, path.name) if target == "promptfoo" else (path, target)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and this export is a folder; choose another --out.")

    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "export")
        built.mkdir()
        if target == "promptfoo":
            dialect = None if exact else _dialect_for_llm_rubric(current.spec, home)
            _save_config(judge, built / name, dialect, data, home)
            if not dialect:
                notes += [_NEEDS_PYTHON] if exact else [_NO_SCHEMA, _NEEDS_PYTHON]
        elif target == "mlflow":
            save_model(judge, built)
        else:
            _save_program(judge, built)
        deliver(built, folder, name)
    return Export(path, judge, tuple(notes))


def _frozen(current: CurrentJudge) -> ExportedJudge:
    spec, columns = current.spec, current.program.criterion.columns
    if not spec.endpoint.embedded:
        # A URL from OPENAI_BASE_URL is written down: elsewhere, the data would go to OpenAI.
        endpoint = spec.endpoint.model_copy(update={"base_url": base_url(spec.endpoint)})
        spec = spec.model_copy(update={"endpoint": endpoint})
    return ExportedJudge(
        spec=spec,
        version=current.number,
        signed=current.signed,
        columns={field: columns[field] for field in spec.task.fields if field in columns},
        concurrency=current.options.concurrency,
    )


def _needs(spec: JudgeSpec) -> str:
    endpoint = spec.endpoint
    if endpoint.embedded:
        return f"The weights are not copied: it loads {endpoint.name} wherever it runs."
    return f"It asks {endpoint.base_url}, with the key in {key_variable(endpoint)} if set."


def _save_config(
    judge: ExportedJudge, path: Path, dialect: Dialect | None, data: Source | None, home: Workspace
) -> None:
    rows = [] if data is None else list(read_outputs(data, judge.criterion, root=home.root))
    if data is not None and not rows:
        raise InputError(f"{source_name(data)} has no rows to write as tests.")
    path.write_text(config_text(judge, dialect, rows), encoding="utf-8", newline="")


def _save_program(judge: ExportedJudge, folder: Path) -> None:
    # DSPy advises saving the state as JSON, which would lose the adapter and so the messages.
    advice = logging.getLogger("dspy.primitives.base_module")
    was_disabled, advice.disabled = advice.disabled, True
    try:
        ExportedProgram(judge.model_dump_json()).save(folder, save_program=True)
    finally:
        advice.disabled = was_disabled


def _dialect_for_llm_rubric(spec: JudgeSpec, home: Workspace) -> Dialect | None:
    """What the server accepted in tuning. None if that leaves replies for promptfoo to guess at."""
    if spec.endpoint.embedded:
        return None
    with closing(Cache(home.cache, fresh=False)) as cache:
        dialect = Dialects(cache).of(JudgeProgram(spec).request({}))
    return dialect if dialect.output == SCHEMA else None
