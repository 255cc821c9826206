"""A contest from a criterion's own rubric, labels and splits."""

from pathlib import Path

from sklearn.metrics import roc_auc_score

from experiments.optimizers.contest import Contest, Row
from rubric_opt.core.errors import InputError
from rubric_opt.releases.workspace import Workspace
from rubric_opt.workflows.labels import load_labels


def read_contest(root: Path, name: str) -> Contest:
    """With seed 0. Other seeds change the search, never the splits."""
    workspace = Workspace(root)
    program = workspace.program(name)
    if program.criterion.scale or "output" not in program.criterion.fields:
        raise InputError(f"The benchmark needs pass/fail labels of an output; {name} has none.")
    rows = [
        Row(i.id, dict(i.fields), i.passed, " ".join(i.rationales), i.group, str(i.split))
        for i in load_labels(workspace, program, save=False).items
    ]
    return Contest(program.rubric.author_text, program.criterion.labels, rows, seed=0)


def word_count_auc(contest: Contest) -> float:
    """How well length alone ranks the holdout: a yardstick for any judge."""
    holdout = contest.split("holdout")
    words = [len(row.fields["output"].split()) for row in holdout]
    return round(float(roc_auc_score([row.passed for row in holdout], words)), 3)
