"""Browsing the workspace's runs in MLflow."""

from collections.abc import Callable
from pathlib import Path

from rubric_opt.core.errors import InputError
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tracking.registry import sync_registry
from rubric_opt.tracking.server import free_port, serving
from rubric_opt.tracking.store import (
    TrackingError,
    is_server,
    open_store,
    tracking_uri,
    without_passwords,
)


def serve_ui(
    *,
    workspace: str | Path = ".",
    port: int | None = None,
    on_ready: Callable[[str, list[str]], None],
) -> None:
    """Serve MLflow's UI until interrupted. `on_ready` is given its URL and any warnings."""
    home = Workspace(workspace)
    uri = tracking_uri(home)
    if is_server(uri):
        address = without_passwords(uri)
        on_ready(address, ["MLFLOW_TRACKING_URI names a server, which has a UI of its own."])
        return
    port = free_port(port)
    try:
        open_store(home)
    except TrackingError as error:
        raise InputError(f"MLflow's store cannot be opened: {error}.") from None
    names = sorted(log.parent.name for log in home.root.glob("programs/*/releases.jsonl"))
    warnings = [warning for name in names if (warning := sync_registry(home, name))]
    with serving(home, port) as (url, server):
        on_ready(url, warnings)
        server.wait()
