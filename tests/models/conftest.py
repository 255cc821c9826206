import os

import pytest


@pytest.fixture(autouse=True)
def no_settings(monkeypatch: pytest.MonkeyPatch) -> None:
    """The developer's own keys and URLs stay out of the tests."""
    for variable in list(os.environ):
        if variable.startswith(("OPENAI_", "RUBRIC_OPT_")):
            monkeypatch.delenv(variable)
