import json
import os

import pytest
from typer.testing import CliRunner

from rubric_opt.cli.app import app


def clear_settings(monkeypatch):
    """Keep the developer's keys, models and MLflow server out of a test."""
    for name in list(os.environ):
        if name.startswith(("RUBRIC_OPT_", "OPENAI_", "MLFLOW_TRACKING_")):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch):
    clear_settings(monkeypatch)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in a fresh workspace; gives its JSON, having checked its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)

    return run
