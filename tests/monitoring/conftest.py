import os

import pytest

from rubric_opt.releases.workspace import Workspace
from tests.support.server import ScriptedServer
from tests.support.world import World, make_workspace


@pytest.fixture
def server(monkeypatch):
    """The simulated world's models, named by the environment in place of the user's own."""
    for name in list(os.environ):
        if name.startswith(("RUBRIC_OPT_", "MLFLOW_TRACKING_", "MLFLOW_EXPERIMENT_")):
            monkeypatch.delenv(name)
    with ScriptedServer(World()) as running:
        monkeypatch.setenv("RUBRIC_OPT_MODEL", "openai/simulated")
        monkeypatch.setenv("RUBRIC_OPT_BASE_URL", running.url)
        yield running


@pytest.fixture(scope="session")
def shared_mlflow(tmp_path_factory):
    """One store for these tests, because creating one takes seconds."""
    return f"sqlite:///{tmp_path_factory.mktemp('mlflow') / 'mlflow.db'}"


@pytest.fixture
def workspace(server, shared_mlflow, tmp_path, monkeypatch) -> Workspace:
    """The current folder, with the criterion `support`."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", shared_mlflow)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", tmp_path.name)
    monkeypatch.chdir(tmp_path)
    return Workspace(make_workspace(tmp_path))
