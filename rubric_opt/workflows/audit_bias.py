"""Auditing the judge for what sways it but should not."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rubric_opt.core.errors import InputError
from rubric_opt.data.rows import Source
from rubric_opt.monitoring.bias import CHANGES, Flips, length_auc, probe
from rubric_opt.releases.judges import current_judge
from rubric_opt.releases.workspace import Workspace
from rubric_opt.roles.judge import JudgeProgram
from rubric_opt.workflows.counted_client import OnProgress, counted_client
from rubric_opt.workflows.labels import load_labels


@dataclass(frozen=True)
class BiasAudit:
    """How often verdicts flip for no good cause, and how much length alone explains."""

    criterion: str
    signed: bool
    items: int
    flips: list[Flips]
    length_auc_labels: float | None
    """The chance that an output that people pass is longer than one that they fail."""
    length_auc_judge: float | None
    """The same for the judge's verdicts."""
    notes: list[str]


def audit_bias(
    criterion: str,
    *,
    data: Source | None = None,
    size: int = 100,
    seed: int = 0,
    workspace: str | Path = ".",
    on_progress: OnProgress | None = None,
    **models: Any,
) -> BiasAudit:
    """Judge `size` labelled items afresh, as they are and under each change."""
    home = Workspace(workspace)
    current = current_judge(home, criterion, models)
    labels = load_labels(home, current.program, data, save=False)
    if not (
        items := random.Random(seed).sample(labels.items, min(max(size, 0), len(labels.items)))
    ):
        raise InputError("There is no item to probe; give labelled ones, and a size of 1 or more.")
    expected = len(items) * (len(CHANGES) + 2)
    # A cached verdict from an older model would count as a flip.
    with counted_client(home, current.options, expected, on_progress, fresh=True) as client:
        verdicts, flips = probe(client.ask, JudgeProgram(current.spec), items)
    field = current.program.criterion.judged_field
    return BiasAudit(
        criterion=criterion,
        signed=current.signed,
        items=len(items),
        flips=flips,
        length_auc_labels=length_auc((item.fields[field], item.passed) for item in labels.items),
        length_auc_judge=length_auc(
            (item.fields[field], verdict.passed)
            for item, verdict in zip(items, verdicts, strict=True)
            if verdict.passed is not None
        ),
        notes=[*current.notes, *labels.notes],
    )
