import pytest

from tests.support.server import ScriptedServer
from tests.support.world import World, make_workspace


@pytest.fixture
def tune(cli, tmp_path_factory, monkeypatch):
    """Tune through the CLI in a new workspace; gives the JSON and the requests that were sent."""
    # One MLflow store for all of them, because making one takes seconds.
    store = tmp_path_factory.getbasetemp() / "tuning.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{store}")

    def run(*options, respond=None, rows=None, status=0, **criterion):
        monkeypatch.chdir(make_workspace(tmp_path_factory.mktemp("workspace"), rows, **criterion))
        with ScriptedServer(respond or World()) as server:
            model = "--model", "openai/scripted", "--base-url", server.url
            result = cli("tune", "--criterion", "support", *model, *options, status=status)
        return result, server.requests

    return run
