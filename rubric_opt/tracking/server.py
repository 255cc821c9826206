"""MLflow's UI, on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from rubric_opt.core.errors import InputError
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tracking.store import tracking_uri

_HOST = "127.0.0.1"
_USUAL_PORT = 5000
_SECONDS_TO_STOP = 20


def free_port(port: int | None) -> int:
    """The port asked for; with none, MLflow's usual one or else any that is free."""
    for candidate in [_USUAL_PORT, 0] if port is None else [port]:
        try:
            with socket.create_server((_HOST, candidate)) as probe:
                return int(probe.getsockname()[1])
        except OSError:
            continue
    raise InputError(f"Port {port} is taken or not allowed; choose another with --port.")


@contextmanager
def serving(workspace: Workspace, port: int) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
    """Run the server for a `with` block, which gets its URL and process once it answers."""
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", _HOST, "--port", str(port)]
    environment = os.environ | {
        # As an argument, a password in the URI would show in the list of processes.
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(workspace),
        "MLFLOW_ARTIFACTS_DESTINATION": (workspace.state / "artifacts").as_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log,
        subprocess.Popen([*command, "--workers=1"], env=environment, stdout=log, stderr=log) as run,
    ):
        try:
            while not _answers(port):
                if run.poll() is not None:
                    log.seek(0)
                    last_line = log.read().strip().rpartition("\n")[2]
                    raise InputError(f"MLflow's server did not start: {last_line}")
                time.sleep(0.1)
            yield f"http://{_HOST}:{port}", run
        finally:
            run.terminate()
            # MLflow's own child holds the port for a moment longer.
            deadline = time.monotonic() + _SECONDS_TO_STOP
            while _is_open(port) and time.monotonic() < deadline:
                time.sleep(0.1)


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _answers(port: int) -> bool:
    try:
        with closing(HTTPConnection(_HOST, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except OSError:
        return False
