import os

import pytest

from tests.support.exports import KEY, respond
from tests.support.server import ScriptedServer


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty workspace, as the current folder, with a key and none of the user's settings."""
    for name in list(os.environ):
        if name.startswith(("RUBRIC_OPT_", "OPENAI_", "MLFLOW_TRACKING_", "MLFLOW_EXPERIMENT_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("RUBRIC_OPT_API_KEY", KEY)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def server():
    with ScriptedServer(respond, key=KEY) as scripted:
        yield scripted
