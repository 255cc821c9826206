import os

import pytest

from rubric_opt.releases.workspace import Workspace


@pytest.fixture
def workspace(tmp_path, monkeypatch) -> Workspace:
    """An empty workspace, as the current folder, with none of the user's settings."""
    for name in list(os.environ):
        if name.startswith(("RUBRIC_OPT_", "MLFLOW_TRACKING_", "MLFLOW_EXPERIMENT_")):
            monkeypatch.delenv(name)
    root = tmp_path / "team é"
    root.mkdir()
    monkeypatch.chdir(root)
    return Workspace(root)
