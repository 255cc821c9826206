"""Looking at runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rubric_opt.core.endpoint import ROLES
from rubric_opt.core.run import RunRecord
from rubric_opt.core.usage import Usage
from rubric_opt.releases import evidence
from rubric_opt.releases.runs import LATEST, list_runs, load_run
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tracking.report import write_report
from rubric_opt.tracking.runs import Published


def runs(
    criterion: str | None = None,
    *,
    workspace: str | Path = ".",
    on_skip: Callable[[str], None] | None = None,
) -> list[RunRecord]:
    """The runs, newest first, without their holdout items.

    A damaged one is an error, unless `on_skip` is there to be told of it.
    """
    return list_runs(Workspace(workspace), criterion, on_skip=on_skip)


def review(
    run: str = LATEST,
    *,
    workspace: str | Path = ".",
    criterion: str | None = None,
    show_holdout: bool = False,
) -> Published:
    """A run, by a unique prefix of its id or as `latest`, with its report."""
    home = Workspace(workspace)
    record = load_run(home, run, criterion)
    return Published(record, write_report(home, record, unseal=show_holdout))


def run_heading(record: RunRecord) -> dict[str, Any]:
    """What a list of runs says about each one."""
    usage = record.total_usage
    return {
        "run_id": record.run_id,
        "criterion": record.criterion,
        "created_at": record.created_at.isoformat(),
        "outcome": record.outcome,
        "summary": evidence.outcome_sentence(record),
        "stop_reason": record.stop_reason,
        "optimizer": record.optimizer,
        "model": record.tuned.endpoint.model,
        "identity": record.tuned.identity,
        "gain": record.comparison.gain,
        "calls": {role: record.usage.get(role, Usage()).calls for role in ROLES}
        | {"total": usage.calls},
        "cached_calls": usage.cached_calls,
        "tokens": usage.tokens,
        "cost": usage.cost,
        "seconds": record.seconds,
    }


def run_summary(record: RunRecord, report: Path) -> dict[str, Any]:
    """The object that `tune --json` and `review --json` print. It holds no holdout item."""
    rubric, tried = record.tuned.rubric, {one.rule.id: one for one in record.rules}
    rules = [rule.model_dump() for rule in rubric.rules]
    for rule in rules:
        if one := tried.get(rule["id"]):
            rule |= {"tried_on": one.tried_on, "fixed": len(one.fixed), "broke": len(one.broke)}
    return run_heading(record) | {
        "rubric": rubric.text,
        "pass_mark": rubric.pass_mark,
        "rules": rules,
        "diff": rubric.diff_from(record.baseline.rubric),
        "baseline": {
            "version": record.baseline_version,
            "model": record.baseline.endpoint.model,
            "identity": record.baseline.identity,
            "rubric": record.baseline.rubric.text,
            "pass_mark": record.baseline.rubric.pass_mark,
        },
        "holdout": {
            "baseline": record.holdout_baseline.model_dump(mode="json"),
            "tuned": record.holdout_tuned.model_dump(mode="json"),
        },
        "comparison": record.comparison.model_dump(mode="json"),
        "rater_gap": record.rater_gap,
        "iterations": len(record.iterations),
        "blocked_edits": [
            blocked.model_dump(mode="json")
            for iteration in record.iterations
            for blocked in iteration.rejections
        ],
        "usage": {role: usage.model_dump() for role, usage in record.usage.items()},
        "data": record.data.model_dump(exclude={"holdout_keys"}),
        "settings": record.settings,
        "notes": list(record.notes),
        "report": str(report),
    }
