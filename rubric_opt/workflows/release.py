"""Signing a run off, rolling it back, and the history of both."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rubric_opt.core.errors import CheckFailedError, InputError
from rubric_opt.releases import signoff
from rubric_opt.releases.log import Release, read_log
from rubric_opt.releases.runs import load_run
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tracking.registry import sync_registry
from rubric_opt.tracking.store import warm_up

_DECLINED = "Not confirmed, so nothing changed. A pipeline with its own approval step passes --yes."


@dataclass(frozen=True)
class Released:
    """A change to what is live, already in force."""

    criterion: str
    release: Release
    warning: str | None
    """Why MLflow's registry does not show it yet, if it does not."""


def promote(
    run: str,
    *,
    approver: str,
    workspace: str | Path = ".",
    criterion: str | None = None,
    note: str | None = None,
    override: str | None = None,
    confirm: Callable[[signoff.Promotion], bool] = lambda plan: True,
) -> Released:
    """Make a run's judge the live version, if its checks pass and `confirm` agrees."""
    home = Workspace(workspace)
    _check_signature(approver, note, override)
    record = load_run(home, run, criterion)
    plan = signoff.plan_promotion(home, record, override)
    warm_up(home)
    if not confirm(plan):
        raise CheckFailedError(_DECLINED)
    release = signoff.promote(home, plan, approver.strip(), note, override)
    return Released(record.criterion, release, sync_registry(home, record.criterion))


def rollback(
    criterion: str,
    *,
    approver: str,
    workspace: str | Path = ".",
    note: str | None = None,
    confirm: Callable[[signoff.Rollback], bool] = lambda plan: True,
) -> Released:
    """Restore what was live before the live version, if `confirm` agrees. No model is called."""
    home = Workspace(workspace)
    _check_signature(approver, note)
    plan = signoff.plan_rollback(home, criterion)
    warm_up(home)
    if not confirm(plan):
        raise CheckFailedError(_DECLINED)
    release = signoff.roll_back(home, plan, approver.strip(), note)
    return Released(criterion, release, sync_registry(home, criterion))


def history(criterion: str, *, workspace: str | Path = ".", sync: bool = False) -> list[Release]:
    """Who did what, oldest first. `sync` also brings MLflow's registry up to date."""
    home = Workspace(workspace)
    releases = read_log(home, criterion)
    if not releases:
        home.program(criterion)  # A mistyped name is an error, not an empty history.
    if sync and (warning := sync_registry(home, criterion)):
        raise CheckFailedError(warning)
    return releases


def _check_signature(approver: str, *remarks: str | None) -> None:
    if not approver.strip() or not approver.strip().isprintable():
        raise InputError("--approver needs the name of the person who signs, on one line.")
    try:
        "".join(filter(None, remarks)).encode()
    except UnicodeEncodeError:
        raise InputError("The note or reason is not valid UTF-8; type it again.") from None
