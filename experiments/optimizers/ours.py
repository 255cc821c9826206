"""rubric-opt as users run it: `tune`, with its holdout test, MLflow run and report."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from experiments.optimizers.contest import Contest, Judge, Models, Row, Trail
from rubric_opt import init, tune
from rubric_opt.core.run import RunRecord
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.models.client import Client
from rubric_opt.roles.adapter import Ask
from rubric_opt.roles.judge import JudgeProgram

CRITERION = "benchmark"


def run(contest: Contest, models: Models, trail: Trail) -> None:
    """Tune in a new workspace, so that nothing comes from a cache."""
    workspace = Path(tempfile.mkdtemp(dir=Path.cwd()))
    create_criterion(contest, workspace)
    with trail.timing():
        record = tune(
            CRITERION,
            workspace=workspace,
            seed=contest.seed,
            model=f"openai/{models.judge}",
            reflector_model=f"openai/{models.reflector}",
            base_url=models.url,
            temperature=models.temperature,
            concurrency=contest.concurrency,
        ).record
    follow(record, record.baseline, trail, Client(concurrency=contest.concurrency).ask)


def create_criterion(contest: Contest, workspace: Path) -> None:
    """The contest's rubric, labels and splits, as a criterion."""
    rows = [
        row.fields
        | {"id": row.id, "label": contest.label(row.passed), "rationale": row.rationale}
        | {"group": row.group, "split": row.split}
        for row in contest.rows
    ]
    shown: dict[str, Any] = {"labels": contest.labels, "fields": contest.fields}
    init(CRITERION, data=rows, rubric=contest.rubric, workspace=workspace, **shown)


def follow(record: RunRecord, start: JudgeSpec, trail: Trail, ask: Ask) -> None:
    """Fill in the trail from a finished run."""
    trail.improved(as_judge(start, ask))
    best = start.rubric
    for step in record.iterations:
        trail.tried.update(edit.text for edit in step.proposed)
        if step.rubric != best:
            best = step.rubric
            trail.bests.append((step.usage.tokens, as_judge(record.tuned.with_rubric(best), ask)))
    trail.test_tokens = trail.spent() - record.iterations[-1].usage.tokens


def as_judge(spec: JudgeSpec, ask: Ask) -> Judge:
    """The spec, ready to be scored."""
    program = JudgeProgram(spec)

    def judge(rows: Sequence[Row]) -> list[bool | None]:
        replies = ask([program.request(row.fields) for row in rows])
        return [program.read(reply).passed for reply in replies]

    return judge
