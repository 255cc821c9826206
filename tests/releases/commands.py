"""Driving the command line in this process, and asking MLflow what came of it."""

import json
from typing import Any

from typer.testing import CliRunner, Result

from rubric_opt.cli.app import app
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tracking.store import tracking_uri
from tests.support.runs import NAME

SIGNED = ("--approver", "release-lead", "--yes")


def cli(*arguments: str, status: int = 0, answer: str | None = None) -> Result:
    result = CliRunner().invoke(app, arguments, input=answer, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def cli_json(*arguments: str, status: int = 0) -> dict[str, Any]:
    return json.loads(cli(*arguments, "--json", status=status).stdout)


def mlflow_client(workspace: Workspace) -> Any:
    from mlflow import MlflowClient

    return MlflowClient(tracking_uri(workspace), tracking_uri(workspace))


def production_rubric(workspace: Workspace, name: str = NAME) -> str | None:
    """The text that the registry's alias names."""
    prompt = mlflow_client(workspace).load_prompt(
        f"prompts:/{name}@production", allow_missing=True, cache_ttl_seconds=0
    )
    return prompt.template if prompt else None
