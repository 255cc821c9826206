from collections.abc import Iterator
from pathlib import Path

import pytest

from rubric_opt.releases.workspace import Workspace
from tests.support.judging import respond
from tests.support.server import ScriptedServer


@pytest.fixture(autouse=True)
def home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Workspace:
    monkeypatch.setenv("RUBRIC_OPT_OUTAGE_SECONDS", "0.2")
    monkeypatch.chdir(tmp_path)
    return Workspace(tmp_path)


@pytest.fixture
def server(monkeypatch: pytest.MonkeyPatch) -> Iterator[ScriptedServer]:
    with ScriptedServer(respond) as running:
        monkeypatch.setenv("RUBRIC_OPT_MODEL", "openai/judge-a")
        monkeypatch.setenv("RUBRIC_OPT_BASE_URL", running.url)
        yield running
