"""Signed versions, and the append-only log that says which one is live."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from rubric_opt.core.errors import InputError
from rubric_opt.core.record import Record, digest
from rubric_opt.core.scores import Comparison, Scores
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.data.files import read_text
from rubric_opt.releases.stored import parse_object, validated
from rubric_opt.releases.workspace import Workspace


class Version(Record):
    """A judge as it was signed, with the evidence that the approver saw."""

    format: Literal[1] = 1
    number: int
    run_id: str
    spec: JudgeSpec
    holdout: Scores
    comparison: Comparison
    rater_gap: dict[str, float] | None = None
    data_fingerprint: str
    holdout_keys: str
    """Of the items that it was tested on, joined by spaces: a clone has no runs to look in."""
    model_labelled: bool = False
    author_text: str
    """What rubric.md said when the run was made, to notice a later revision of it."""


class Release(Record):
    """One line of the log: a person changed what is live."""

    format: Literal[1] = 1
    action: Literal["promote", "rollback"]
    version: int | None
    """What is live from here on; None after the first release is rolled back."""
    previous: int | None
    approver: str
    time: datetime
    note: str | None = None
    override: str | None = None
    """The approver's reason for promoting against the checks."""
    overridden: tuple[str, ...] = ()
    """What those checks had said."""
    run_id: str | None = None
    identity: str | None = None
    checksum: str | None = None
    """Of the version's file."""


def log_file(workspace: Workspace, name: str) -> Path:
    """Where the criterion's log is."""
    return workspace.program_dir(name) / "releases.jsonl"


def version_file(workspace: Workspace, name: str, number: int) -> Path:
    """Where one version is."""
    return workspace.program_dir(name) / "versions" / f"{number}.json"


def stamp(workspace: Workspace, name: str) -> tuple[int, int, int] | None:
    """A value that changes with every promotion and rollback, for the price of one stat."""
    try:
        status = log_file(workspace, name).stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_log(workspace: Workspace, name: str) -> list[Release]:
    """Every promotion and rollback, oldest first."""
    path = log_file(workspace, name)
    releases: list[Release] = []
    promoted: set[int | None] = {None}
    for number, line in enumerate(read_text(path).split("\n") if path.exists() else [], start=1):
        if not line.strip():
            continue
        place = f"Line {number} of {path}"
        release = validated(Release, parse_object(line, place), place)
        live = releases[-1].version if releases else None
        if release.action == "promote":
            promoted.add(release.version)
        if release.previous != live or release.version not in promoted:
            raise InputError(
                f"{place} does not follow from the line before, as after an edit or a merge of "
                "two promotions; restore the log from one branch."
            )
        releases.append(release)
    return releases


def live_version(workspace: Workspace, name: str) -> Version | None:
    """The version in production, if there is one."""
    releases = read_log(workspace, name)
    return released_version(workspace, name, releases[-1]) if releases else None


def released_version(workspace: Workspace, name: str, release: Release) -> Version | None:
    """The version that this release made live. One that was edited since is refused."""
    if release.version is None:
        return None
    path = version_file(workspace, name, release.version)
    fields = parse_object(read_text(path), path)
    # Hashing the values, not the bytes, lets git change line endings.
    if digest(fields) != release.checksum:
        raise InputError(
            f"{path} was edited after its sign-off. Restore the file; to change the rubric, "
            "use `rubric-opt revise` and promote that run."
        )
    return validated(Version, fields, path)
