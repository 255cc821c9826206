"""Judge every row of a file, and sum up."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rubric_opt.core.errors import BudgetError, InputError, ModelUnavailableError
from rubric_opt.core.record import Record
from rubric_opt.core.usage import Usage
from rubric_opt.core.wording import counted
from rubric_opt.data.reason_pairs import read_reason_pairs
from rubric_opt.data.rows import Source
from rubric_opt.data.sheets import require_sheet_format
from rubric_opt.models.budget import Budget
from rubric_opt.models.client import Client
from rubric_opt.releases.judges import current_judge
from rubric_opt.releases.stored import keep_state_out_of_git
from rubric_opt.releases.workspace import Workspace
from rubric_opt.serving.bulk import Bulk
from rubric_opt.serving.checks import Checks
from rubric_opt.serving.handover import Handover
from rubric_opt.serving.inputs import Entries
from rubric_opt.serving.panel import Panel
from rubric_opt.serving.results import protect_ratings, require_result_format
from rubric_opt.serving.steps import Job, Steps, run
from rubric_opt.serving.summary import CriterionSummary, Totals
from rubric_opt.serving.tiers import Escalation, Tiers

OnProgress = Callable[[int, int, Usage], None]
"""Takes the items done, the items in all, and what was paid so far."""
_PROGRESS_SECONDS = 0.2


class Judgement(Record):
    """What judging a file came to."""

    out: Path
    items: int
    criteria: list[CriterionSummary]
    best: list[dict[str, Any]]
    """With `best_of`: each group's `group`, `id`, `pass` and `score`."""
    panel_files: list[Handover]
    usage: Usage
    """What this run paid for."""
    notes: list[str]


class Forecast(Record):
    """What judging a file would take, if the cache held nothing."""

    items: int
    usage: Usage
    """For the requests that are certain."""
    escalation: Usage | None
    """On top of that, if every row that the judge reads were borderline."""
    notes: list[str]


def judge_file(
    source: Source,
    criteria: str | Sequence[str],
    *,
    out: str | Path,
    by: str | None = None,
    best_of: str | None = None,
    checks: Checks | None = None,
    strong: Escalation | None = None,
    panel: Panel | None = None,
    labels_out: str | Path | None = None,
    sheet: str | Path | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    dry_run: bool = False,
    batch_dir: str | Path | None = None,
    on_progress: OnProgress | None = None,
    workspace: str | Path = ".",
    **models: Any,
) -> Judgement | Forecast:
    """Write one verdict row for each item and criterion. A rerun pays only for what is missing."""
    home = Workspace(workspace)
    out = home.path(out)
    if isinstance(source, str | os.PathLike) and "://" not in str(source):
        source = home.path(source)
    names = [criteria] if isinstance(criteria, str) else list(dict.fromkeys(criteria))
    if not names:
        raise InputError("Name at least one criterion to judge by.")
    judges = [current_judge(home, name, models) for name in names]
    tiers = [Tiers(judge, checks or Checks(), strong, panel) for judge in judges]
    handovers = _handovers(home, names if panel else [], out, labels_out, sheet)
    _check_destinations(source, out, handovers)
    columns = [column for column in (by, best_of) if column]
    entries = Entries(source, judges, columns, strong.high_risk if strong else None)
    notes = list(dict.fromkeys(note for judge in judges for note in judge.notes))
    keep_state_out_of_git(home)
    client = Client(
        cache=home.cache,
        concurrency=judges[0].options.concurrency,
        budget=Budget(max_calls, max_cost),
        prices={m: price for j in judges for m, price in (j.options.prices or {}).items()},
        batch_dir=home.path(batch_dir) if batch_dir else None,
    )
    with client, Bulk(entries, tiers, by, best_of) as bulk:
        tests = _meta_judge_tests(home, tiers)
        if dry_run:
            return _forecast(client, bulk, tests, notes)
        for test in tests:
            run(client, test)
        _judge(client, bulk, out, on_progress)
        for handover, judge in zip(handovers, judges, strict=False):
            handover.write(bulk, judge.spec)
        return Judgement(
            out=out,
            items=entries.count,
            criteria=list(map(Totals.summary, bulk.totals)),
            best=[
                {"group": best.group, "id": best.id, "pass": best.passed, "score": best.score}
                for best in bulk.best.winners.values()
            ],
            panel_files=handovers,
            usage=client.total_usage(),
            notes=[*notes, *(note for totals in bulk.totals for note in totals.notes())],
        )


def _judge(client: Client, bulk: Bulk, out: Path, on_progress: OnProgress | None) -> None:
    reported = 0.0

    def report() -> None:
        nonlocal reported
        if on_progress and time.monotonic() - reported > _PROGRESS_SECONDS:
            reported = time.monotonic()
            on_progress(bulk.done, bulk.entries.count, client.total_usage())

    try:
        bulk.judge(client, report)
    except (BudgetError, ModelUnavailableError) as error:
        if not bulk.done:
            raise
        bulk.write(_partial(out))
        raise type(error)(
            f"{error} {bulk.done:,} of {counted(bulk.entries.count, 'item')} are in "
            f"{_partial(out)}, and a rerun does not pay for them again."
        ) from error
    bulk.write(out)
    _partial(out).unlink(missing_ok=True)


def _forecast(
    client: Client, bulk: Bulk, tests: Sequence[Steps[None]], notes: list[str]
) -> Forecast:
    certain = (r for work in (tests, bulk.steps()) for steps in work for r in Job(steps).requests)
    possible = (
        request
        for entry in bulk.entries
        for tiers, fields in zip(bulk.tiers, entry.fields, strict=True)
        if not entry.high_risk and (request := tiers.second_opinion(fields))
    )
    if any(tiers.waves > 1 + bool(tiers.strong) for tiers in bulk.tiers):
        notes = [*notes, "Fails take more calls, to write or to compare their reasons."]
    return Forecast(
        items=bulk.entries.count,
        usage=client.estimate(certain),
        escalation=client.estimate(possible) if bulk.tiers[0].strong else None,
        notes=notes,
    )


def _meta_judge_tests(home: Workspace, tiers: Sequence[Tiers]) -> list[Steps[None]]:
    return [
        each.voters.test_meta_judge(read_reason_pairs(home.reason_pairs(each.judge.spec.criterion)))
        for each in tiers
        if each.voters and each.voters.rule == "consensus"
    ]


def _handovers(
    home: Workspace,
    names: Sequence[str],
    out: Path,
    labels: str | Path | None,
    sheet: str | Path | None,
) -> list[Handover]:
    if (labels or sheet) and len(names) != 1:
        raise InputError("--labels-out and --sheet need a panel and a single criterion.")
    return [
        Handover(
            name,
            home.path(labels or out.with_name(f"{out.stem}.{name}.labels.jsonl")),
            home.path(sheet or out.with_name(f"{out.stem}.{name}.disputed.xlsx")),
        )
        for name in names
    ]


def _check_destinations(source: Source, out: Path, handovers: Sequence[Handover]) -> None:
    require_result_format(out)
    paths = [out, _partial(out)]
    for handover in handovers:
        require_result_format(handover.labels)
        require_sheet_format(handover.sheet)
        paths += [handover.labels, handover.sheet]
    used = {source.resolve()} if isinstance(source, Path) else set()
    for path in paths:
        if path.resolve() in used:
            raise InputError(f"Writing {path} would replace another file of this job; rename one.")
        used.add(path.resolve())
        protect_ratings(path)


def _partial(out: Path) -> Path:
    return out.with_suffix(f".partial{out.suffix}")
