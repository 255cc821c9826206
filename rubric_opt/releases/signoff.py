"""Changing what is live. Each change takes effect in one step, when its line joins the log."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import BaseFileLock

from rubric_opt.core.errors import CheckFailedError, InputError
from rubric_opt.core.record import digest
from rubric_opt.core.run import RunRecord
from rubric_opt.core.spec import TEMPLATE_VERSION
from rubric_opt.data.files import locked, read_text, write_atomically
from rubric_opt.releases.log import (
    Release,
    Version,
    live_version,
    log_file,
    read_log,
    released_version,
    version_file,
)
from rubric_opt.releases.stored import keep_state_out_of_git, to_json
from rubric_opt.releases.workspace import BUNDLED, Program, Workspace

_OVERTAKEN = "The live version changed meanwhile, so nothing was done; see `rubric-opt history`."


@dataclass(frozen=True)
class Promotion:
    """A promotion that passed its checks and waits for a yes."""

    record: RunRecord
    program: Program
    live: Version | None
    objections: tuple[str, ...]
    """What the approver's override sets aside."""


@dataclass(frozen=True)
class Rollback:
    """A rollback that waits for a yes."""

    name: str
    leaving: Release
    """The log's last line."""
    live: Version | None
    """None if its file is damaged, which is one reason to roll back."""
    restored: Version | None
    checksum: str | None


def plan_promotion(workspace: Workspace, record: RunRecord, override: str | None) -> Promotion:
    """Check that the run may go live."""
    if override is not None and not override.strip():
        raise InputError("--override needs a reason; it goes in the log.")
    program = workspace.program(record.criterion)
    live = live_version(workspace, record.criterion)
    run = f"Run {record.run_id[:8]}"
    if live and live.spec == record.tuned:
        raise CheckFailedError(f"{run}'s judge is already live, as version {live.number}.")
    if record.tuned.template != TEMPLATE_VERSION:
        raise CheckFailedError(f"{run} was scored with another prompt template; tune again.")
    objections = []
    if record.outcome != "improved":
        objections.append(f"its outcome is {record.outcome}")
    if stale := _stale_baseline(record, program, live):
        objections.append(stale)
    if objections and override is None:
        raise CheckFailedError(
            f"{run} is refused: {', and '.join(objections)}. "
            "Tune again, or promote it on the record with --override REASON."
        )
    return Promotion(record, program, live, tuple(objections))


def promote(
    workspace: Workspace, plan: Promotion, approver: str, note: str | None, override: str | None
) -> Release:
    """Store the run's judge as a new version and make it live."""
    record, name = plan.record, plan.record.criterion
    with _log_lock(workspace, name):
        if live_version(workspace, name) != plan.live:
            raise CheckFailedError(_OVERTAKEN)
        if plan.program.bundled:
            _adopt(workspace, name)
        version = Version(
            number=_next_number(workspace, name),
            run_id=record.run_id,
            spec=record.tuned,
            holdout=record.holdout_tuned,
            comparison=record.comparison,
            rater_gap=record.rater_gap,
            data_fingerprint=record.data.fingerprint,
            holdout_keys=" ".join(record.data.holdout_keys),
            model_labelled=record.data.model_labelled,
            author_text=record.author_text,
        )
        fields = version.model_dump(mode="json")
        write_atomically(version_file(workspace, name, version.number), to_json(fields))
        release = Release(
            action="promote",
            version=version.number,
            previous=plan.live.number if plan.live else None,
            approver=approver,
            time=_now(),
            note=note,
            override=override,
            overridden=plan.objections,
            run_id=record.run_id,
            identity=record.tuned.identity,
            checksum=digest(fields),
        )
        _append(log_file(workspace, name), release)
    return release


def plan_rollback(workspace: Workspace, name: str) -> Rollback:
    """Find what was live before the live version was promoted."""
    releases = read_log(workspace, name)
    if not releases or releases[-1].version is None:
        workspace.program(name)  # A mistyped name deserves its own message.
        raise CheckFailedError(f"No version of {name!r} is live, so there is none to roll back.")
    promotions = {one.version: one for one in reversed(releases) if one.action == "promote"}
    earlier = promotions.get(promotions[releases[-1].version].previous)
    try:
        live = released_version(workspace, name, releases[-1])
    except InputError:
        live = None
    if earlier is None:
        return Rollback(name, releases[-1], live, None, None)
    restored = released_version(workspace, name, earlier)
    return Rollback(name, releases[-1], live, restored, earlier.checksum)


def roll_back(workspace: Workspace, plan: Rollback, approver: str, note: str | None) -> Release:
    """Make the earlier version live again."""
    restored = plan.restored
    with _log_lock(workspace, plan.name):
        if read_log(workspace, plan.name)[-1:] != [plan.leaving]:
            raise CheckFailedError(_OVERTAKEN)
        release = Release(
            action="rollback",
            version=restored.number if restored else None,
            previous=plan.leaving.version,
            approver=approver,
            time=_now(),
            note=note,
            run_id=restored.run_id if restored else None,
            identity=restored.spec.identity if restored else None,
            checksum=plan.checksum,
        )
        _append(log_file(workspace, plan.name), release)
    return release


def _stale_baseline(record: RunRecord, program: Program, live: Version | None) -> str | None:
    baseline, number = record.baseline, record.baseline_version
    if live:
        same_rubric = number == live.number and baseline.rubric == live.spec.rubric
        if same_rubric or baseline.identity == live.spec.identity:
            return None
    elif number is None:
        if record.author_text == program.rubric.text and baseline.task == program.criterion.task:
            return None
        return "the author's rubric or criterion has changed since it was compared with them"
    compared = "the author's rubric" if number is None else f"version {number}"
    now = f"version {live.number}" if live else "no version"
    return f"its baseline, {compared}, is no longer live ({now} is)"


def _log_lock(workspace: Workspace, name: str) -> BaseFileLock:
    # Kept with the local state, so that no lock file turns up in git.
    keep_state_out_of_git(workspace)
    return locked(workspace.state / "locks" / f"{name}.releases")


def _adopt(workspace: Workspace, name: str) -> None:
    """Copy a bundled criterion in, so that an upgrade cannot change what was signed."""
    folder = workspace.program_dir(name)
    # criterion.toml comes last: once it is there, the bundled files no longer stand in.
    for own in workspace.dataset(name), folder / "rubric.md", folder / "criterion.toml":
        bundled = BUNDLED / own.relative_to(workspace.root)
        if bundled.exists() and not own.exists():
            write_atomically(own, read_text(bundled))


def _next_number(workspace: Workspace, name: str) -> int:
    number = 1 + max((release.version or 0 for release in read_log(workspace, name)), default=0)
    # A file that the log does not know, such as one left by a kill, is never written over.
    while version_file(workspace, name, number).exists():
        number += 1
    return number


def _append(path: Path, release: Release) -> None:
    # Swapping in a longer file, unlike appending, cannot leave half a line.
    earlier = read_text(path).rstrip() + "\n" if path.exists() else ""
    write_atomically(path, f"{earlier}{release.model_dump_json()}\n")


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
