"""The helper process that talks to MLflow. `store.in_mlflow` sends it jobs."""

import os
import pickle
import sys
import textwrap
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from rubric_opt.releases.stored import keep_state_out_of_git
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tracking.database import artifact_root, prepare
from rubric_opt.tracking.store import is_server, tracking_uri, without_passwords

# MLflow's own defaults retry a dead server for minutes.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0"}


class Store:
    """What a job is given."""

    def __init__(self, workspace: Workspace, allow: Callable[[float], None]) -> None:
        self.workspace = workspace
        self.allow = allow
        """Tells the waiting process that the job is alive and its next step needs extra seconds."""
        uri = tracking_uri(workspace)
        self._remote = is_server(uri)
        keep_state_out_of_git(workspace)
        prepare(workspace, uri)
        self.client = MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)

    def experiment(self, criterion: str) -> str:
        """The id of the experiment that holds the criterion's runs, made if need be."""
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or f"rubric-opt/{criterion}"
        if self.client.get_experiment_by_name(name) is None:
            # With no server, MLflow would put artifacts in whatever folder the command ran in.
            location = None if self._remote else artifact_root(self.workspace)
            tags = {"mlflow.experimentKind": "custom_model_development"}
            try:
                return str(self.client.create_experiment(name, location, tags))
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
        experiment = self.client.get_experiment_by_name(name)
        if experiment.lifecycle_stage == "deleted":
            raise MlflowException(f"the experiment {name} is deleted; restore it in MLflow")
        return str(experiment.experiment_id)


def _serve(requests: BinaryIO, replies: BinaryIO) -> None:
    def reply(kind: str, value: Any) -> None:
        replies.write(pickle.dumps((kind, value)))
        replies.flush()

    while True:
        environment, folder, workspace, job = pickle.load(requests)
        os.environ.clear()
        os.environ.update(_IMPATIENT | environment)
        try:
            os.chdir(folder)
            store = Store(workspace, partial(reply, "working"))
            store.allow(0)
            reply("done", job[0](store, *job[1], **job[2]) if job else None)
        except Exception as error:
            reply("failed", _summary(error))


def _summary(error: Exception) -> str:
    """One short line, without the password of any URI in it."""
    text = without_passwords(" ".join(str(error).split())) or type(error).__name__
    if "Max retries exceeded" in text:
        return "it could not be reached"
    return textwrap.shorten(text, 200, placeholder=" …").rstrip(".")


def main() -> None:
    """Take jobs from stdin until it closes."""
    # MLflow prints links to stdout, so replies get a descriptor of their own.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(EOFError):
        _serve(sys.stdin.buffer, pipe)
