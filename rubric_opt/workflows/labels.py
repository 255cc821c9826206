"""A criterion's labels, with their splits."""

from dataclasses import replace

from rubric_opt.data.labels import LabelSet, read_labels
from rubric_opt.data.rows import Source
from rubric_opt.data.splits import assign_splits
from rubric_opt.releases.workspace import Program, Workspace


def load_labels(
    workspace: Workspace, program: Program, data: Source | None = None, *, save: bool = True
) -> LabelSet:
    """The items of `data`, else the criterion's own. Without `save`, no new split is stored."""
    source = program.data if data is None else data
    labels = read_labels(source, program.criterion, root=workspace.root)
    store = workspace.splits(program.criterion.name)
    return replace(labels, items=assign_splits(labels.items, store, save=save))
