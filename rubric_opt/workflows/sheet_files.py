"""Where sheets for people go."""

from datetime import UTC, datetime
from pathlib import Path

from rubric_opt.core.errors import InputError
from rubric_opt.data.sheets import require_sheet_format
from rubric_opt.releases.workspace import Workspace


def unused_sheet(workspace: Workspace, out: str | Path) -> Path:
    """The path, if a sheet can go there. One that exists may hold somebody's work."""
    path = workspace.path(out)
    require_sheet_format(path)
    if path.exists():
        raise InputError(f"{path} already exists and may hold ratings; move it, or name another.")
    return path


def audit_sheet(workspace: Workspace, out: str | Path | None, title: str) -> Path:
    """The path that was asked for, else a new one in the workspace's `audits/`."""
    stamp = f"{datetime.now(UTC):%Y%m%d-%H%M%S%f}"[:-3]
    return unused_sheet(workspace, out or f"audits/{title}-{stamp}.xlsx")
