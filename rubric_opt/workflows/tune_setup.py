"""Everything about a run that is settled before the first model call."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rubric_opt.core.criterion import Task
from rubric_opt.core.endpoint import DEFAULT_MODEL
from rubric_opt.core.errors import InputError
from rubric_opt.core.item import Item, fingerprint
from rubric_opt.core.record import digest
from rubric_opt.core.rubric import Rubric
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.data.reason_pairs import read_reason_pairs
from rubric_opt.data.rows import Source, source_name
from rubric_opt.data.splits import require_enough
from rubric_opt.releases.judges import CurrentJudge, current_judge
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tuning.forecast import Forecast
from rubric_opt.tuning.plan import SearchSettings
from rubric_opt.tuning.problem import Problem
from rubric_opt.workflows.labels import load_labels

_UNNAMED_LABELS_NOTE = (
    "A small model tends to read pass and fail as good and bad news. Name the labels in "
    'criterion.toml, such as labels = ["specific", "vague"].'
)
_SMALL_MODEL_NOTE = (
    "The embedded model is small: it suits texts of a sentence or two. For longer ones, name a "
    "stronger model with --model openai/NAME, and --base-url for a server of your own."
)


@dataclass(frozen=True)
class Setup:
    """The search's problem, and apart from it the holdout and the judge to beat."""

    workspace: Workspace
    current: CurrentJudge
    problem: Problem
    baseline: JudgeSpec
    items: Sequence[Item]
    source: str
    data: str | None
    """Where the labels were, if not in the usual place or in memory; `revise` reads them again."""
    notes: tuple[str, ...]

    @functools.cached_property
    def holdout(self) -> list[Item]:
        """The sealed items."""
        return [item for item in self.items if item.split == "holdout"]

    @property
    def forecast(self) -> Forecast:
        """The calls to expect."""
        return Forecast(self.problem, self.baseline, self.holdout)

    @property
    def key(self) -> str:
        """The same for every resumption of one run. Caps are left out, so they can be raised."""
        problem = self.problem
        judges = [spec.model_dump() for spec in (problem.start, self.baseline)]
        helpers = [problem.options.endpoint(role).model for role in ("reflector", "meta_judge")]
        return digest([judges, helpers, asdict(problem.settings), fingerprint(self.items)])[:16]


def set_up(
    workspace: Workspace,
    name: str,
    data: Source | None,
    settings: SearchSettings,
    models: Mapping[str, Any],
    *,
    rubric: Rubric | None = None,
    save: bool = True,
) -> Setup:
    """Read and check all inputs. `rubric` takes the place of the usual starting point."""
    current = current_judge(workspace, name, models)
    program, criterion = current.program, current.program.criterion
    # Too few labels must not leave a lopsided split behind.
    labels = load_labels(workspace, program, data, save=False)
    require_enough(labels.items, criterion.task)
    if save:
        labels = load_labels(workspace, program, data)
    start = JudgeSpec(
        criterion=name,
        task=criterion.task,
        rubric=rubric or _starting_rubric(current),
        endpoint=current.spec.endpoint,
    )
    pairs = read_reason_pairs(workspace.reason_pairs(name))
    problem = Problem.of(criterion, start, current.options, settings, labels.items, pairs)
    notes = list(labels.notes)
    if start.endpoint.model == DEFAULT_MODEL:
        notes.append(_SMALL_MODEL_NOTE)
    if start.endpoint.embedded and not criterion.scale and criterion.labels == Task().labels:
        notes.append(_UNNAMED_LABELS_NOTE)
    return Setup(
        workspace,
        current,
        problem,
        _baseline(current),
        labels.items,
        source=source_name(program.data if data is None else data),
        data=str(data) if isinstance(data, str | Path) else None,
        notes=tuple(notes),
    )


def _starting_rubric(current: CurrentJudge) -> Rubric:
    """The live rubric; if people have revised rubric.md since, their text with the live rules."""
    written = current.program.rubric.author_text
    if current.version is None or current.version.author_text == written:
        return current.spec.rubric
    return current.spec.rubric.model_copy(update={"author_text": written})


def _baseline(current: CurrentJudge) -> JudgeSpec:
    """The live judge on the model that it was signed with, else the author's."""
    if current.version is None:
        return current.spec
    signed, task = current.version.spec, current.program.criterion.task
    if signed.task.scale != task.scale or not set(signed.task.fields) <= set(task.fields):
        raise InputError(
            f"Version {current.version.number} is live, and criterion.toml has since dropped one "
            "of its fields or changed its scale, so the two cannot be compared. Undo that, or "
            "start a new criterion."
        )
    endpoint, now = signed.endpoint, current.spec.endpoint
    if endpoint.model == now.model:
        endpoint = endpoint.model_copy(update={"base_url": now.base_url})
    elif endpoint.base_url != now.base_url:
        # The usual variable now holds the key of the new model's server.
        endpoint = endpoint.model_copy(update={"key_variable": "RUBRIC_OPT_BASELINE_API_KEY"})
    return current.spec.model_copy(update={"endpoint": endpoint})
