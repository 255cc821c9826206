"""The workspace's runs, one folder each."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from rubric_opt.core.errors import InputError
from rubric_opt.core.record import digest
from rubric_opt.core.run import RunRecord
from rubric_opt.data.files import read_text, write_atomically
from rubric_opt.releases.stored import (
    keep_state_out_of_git,
    parse_object,
    to_json,
    validated,
)
from rubric_opt.releases.workspace import Workspace

LATEST = "latest"
_RECORD = "run.json"
_HOLDOUT = "holdout.json"


def run_dir(workspace: Workspace, run_id: str) -> Path:
    """The folder of a run's record and report."""
    if not re.fullmatch(r"[\w-]+", run_id):
        raise InputError(f"{run_id!r} is not a run's id; `rubric-opt runs` lists them.")
    return _home(workspace) / run_id


def save_run(workspace: Workspace, record: RunRecord) -> None:
    """Store the run. Its holdout items go in a file apart, so that nobody reads them by chance."""
    folder = run_dir(workspace, record.run_id)
    keep_state_out_of_git(workspace)
    fields = record.model_dump(mode="json")
    sealed = {"format": record.format, "holdout_cases": fields.pop("holdout_cases")}
    write_atomically(folder / _HOLDOUT, to_json(sealed))
    write_atomically(folder / _RECORD, to_json(fields | {"checksum": digest(fields)}))


def load_run(workspace: Workspace, ref: str, criterion: str | None = None) -> RunRecord:
    """The run whose id starts with `ref`, or the `latest` one."""
    if ref == LATEST:
        runs = list_runs(workspace, criterion)
        if not runs:
            of = f" of {criterion!r}" if criterion else ""
            raise InputError(f"No runs{of} in {workspace.root}; start with `rubric-opt tune`.")
        ref = runs[0].run_id
    found = [path for path in _record_files(workspace) if ref and path.parent.name.startswith(ref)]
    if not found:
        raise InputError(f"No run {ref!r} in {workspace.root}; `rubric-opt runs` lists them.")
    if len(found) > 1:
        ids = ", ".join(path.parent.name[: len(ref) + 7] for path in found[:5])
        raise InputError(f"{len(found)} runs start with {ref!r} ({ids}); give more of the id.")
    record = _read(found[0], with_holdout=True)
    if criterion not in (None, record.criterion):
        raise InputError(f"Run {ref} is of {record.criterion!r}, not {criterion!r}.")
    return record


def list_runs(
    workspace: Workspace,
    criterion: str | None = None,
    on_skip: Callable[[str], None] | None = None,
) -> list[RunRecord]:
    """The runs, newest first, without their holdout items.

    One that cannot be read is an error, unless `on_skip` is there to be told why.
    """
    runs = []
    for path in _record_files(workspace):
        try:
            record = _read(path, with_holdout=False)
        except InputError as error:
            if on_skip is None:
                raise
            on_skip(str(error))
        else:
            if criterion in (None, record.criterion):
                runs.append(record)
    return sorted(runs, key=lambda run: run.created_at.timestamp(), reverse=True)


def holdout_use(
    workspace: Workspace, criterion: str, holdout_keys: Iterable[str], winner_identity: str
) -> int:
    """This winner's place among the distinct ones tried on at least half of these items."""
    keys = set(holdout_keys)
    # A damaged old run must not cost the user the one that they have just paid for.
    earlier = reversed(list_runs(workspace, criterion, on_skip=lambda problem: None))
    winners = [
        run.tuned.identity
        for run in earlier
        if run.tuned.identity != run.baseline.identity
        and 2 * len(keys.intersection(run.data.holdout_keys)) >= len(keys)
    ]
    return list(dict.fromkeys([*winners, winner_identity])).index(winner_identity) + 1


def _home(workspace: Workspace) -> Path:
    return workspace.state / "runs"


def _record_files(workspace: Workspace) -> list[Path]:
    return sorted(_home(workspace).glob(f"*/{_RECORD}"))


def _read(path: Path, *, with_holdout: bool) -> RunRecord:
    fields = parse_object(read_text(path), path)
    if fields.pop("checksum", None) != digest(fields):
        raise InputError(
            f"{path} was edited, so its scores are no longer its own. Restore it or delete its "
            "folder; `rubric-opt revise` scores a changed rubric."
        )
    sealed = path.with_name(_HOLDOUT)
    holdout = parse_object(read_text(sealed), sealed) if with_holdout else {"holdout_cases": ()}
    return validated(RunRecord, holdout | fields, path)
