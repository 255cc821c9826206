"""The way to MLflow: a helper process, so that its import, noise and hangs are never ours."""

import atexit
import os
import pickle
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from rubric_opt.releases.workspace import Workspace

if TYPE_CHECKING:
    from rubric_opt.tracking.worker import Store

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Importing MLflow and building its tables is work for the CPU, and a busy machine needs long.
_SECONDS_TO_OPEN = 120
_SECONDS_OF_SILENCE = 10
# Before MLflow is imported: looking for garbage all through that took a quarter of its time.
_START_WORKER = (
    "import gc; gc.set_threshold(100_000); from rubric_opt.tracking.worker import main; main()"
)


class TrackingError(Exception):
    """MLflow failed or fell silent. The workspace's files are whole, so this is a warning."""


def tracking_uri(workspace: Workspace) -> str:
    """Where MLflow keeps this workspace's runs."""
    # MLflow reads the path with URL escapes undone.
    path = (workspace.state / "mlflow.db").as_posix().replace("%", "%25").replace("?", "%3F")
    return os.environ.get("MLFLOW_TRACKING_URI", "").strip() or f"sqlite:///{path}"


def is_server(uri: str) -> bool:
    """Whether the URI names a running MLflow, rather than a database or a folder."""
    return uri.startswith(("http", "databricks"))


def without_passwords(text: str) -> str:
    """The text without the user and password of any URI in it."""
    return re.sub(r"://\S*@", "://", text)


def open_store(workspace: Workspace) -> None:
    """Create the store if it is not there yet."""
    _helper.run(workspace, None)


def warm_up(workspace: Workspace) -> None:
    """Start importing MLflow and creating the store, in the background and in silence."""

    def quietly() -> None:
        with suppress(TrackingError):
            open_store(workspace)

    threading.Thread(target=quietly, daemon=True).start()


def in_mlflow(
    workspace: Workspace,
    job: Callable[Concatenate["Store", Arguments], Result],
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> Result:
    """Run `job(store, ...)` in the helper process; any failure is a `TrackingError`.

    The job is a module's own function, and its arguments and result can be pickled.
    """
    result: Result = _helper.run(workspace, (job, args, kwargs))
    return result


class _Helper:
    """One process for all jobs. It ends when ours does, as its input closes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def run(self, workspace: Workspace, job: object) -> Any:
        with self._lock:
            try:
                request = dict(os.environ), Path.cwd(), workspace, job
                kind, value = self._exchange(request, _SECONDS_TO_OPEN)
                while kind == "working":
                    kind, value = self._exchange(None, _SECONDS_OF_SILENCE + value)
            except BaseException as error:
                self._stop()
                if isinstance(error, OSError | EOFError | ValueError | pickle.UnpicklingError):
                    raise TrackingError("it did not answer") from None
                raise
        if kind == "failed":
            raise TrackingError(value)
        return value

    def _exchange(self, request: object, seconds: float) -> Any:
        if self._process is None or (request and self._process.poll() is not None):
            self._stop()
            self._process = subprocess.Popen(
                # -P: a file named mlflow.py in the user's folder must not be imported.
                [sys.executable, "-P", "-c", _START_WORKER],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        watchdog = threading.Timer(seconds, process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            if request:
                pickle.dump(request, process.stdin)
                process.stdin.flush()
            return pickle.load(process.stdout)
        finally:
            watchdog.cancel()

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError), process:  # Closes the pipes and waits.
                pass


_helper = _Helper()
