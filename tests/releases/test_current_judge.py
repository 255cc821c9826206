import subprocess
import sys

import pytest

from rubric_opt.core.errors import InputError
from rubric_opt.releases.judges import current_judge
from tests.support.runs import ENDPOINT, NAME, made_up_run, make_live

OURS, OTHER = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"


def write_settings(workspace, **models):
    folder = workspace.program_dir(NAME)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "rubric.md").write_text("Is it specific?")
    lines = [f"{name} = {value!r}" for name, value in models.items()]
    (folder / "criterion.toml").write_text("\n".join(["[models]", *lines]))


def sign(workspace, **sampling):
    record = made_up_run(workspace)
    tuned = record.tuned.model_copy(update={"endpoint": ENDPOINT.model_copy(update=sampling)})
    make_live(workspace, record.model_copy(update={"tuned": tuned}))
    return tuned


def test_before_any_release_the_authors_rubric_stands_in_unsigned(workspace):
    judge = current_judge(workspace, NAME, {"model": None})
    assert (judge.version, judge.signed) == (None, False)
    assert judge.spec.rubric == judge.program.rubric
    assert "bundled" in judge.notes[0]
    assert "unsigned" in judge.notes[1]


def test_the_live_version_comes_back_exactly_as_signed(workspace):
    signed = sign(workspace, temperature=0.3)
    judge = current_judge(workspace, NAME, {})
    assert (judge.spec, judge.signed, judge.notes) == (signed, True, ())
    assert current_judge(workspace, NAME, {"base_url": OTHER}).signed


def test_each_source_overrides_the_one_before(workspace, monkeypatch):
    write_settings(workspace, model="openai/written", concurrency=3, max_tokens=50)
    assert current_judge(workspace, NAME, {}).spec.endpoint.name == "written"
    sign(workspace)
    judge = current_judge(workspace, NAME, {})
    assert (judge.signed, judge.options.concurrency) == (True, 3)
    assert judge.notes == ("Version 1 overrides criterion.toml's model, max_tokens.",)
    monkeypatch.setenv("RUBRIC_OPT_MODEL", "openai/variable")
    monkeypatch.setenv("RUBRIC_OPT_PRICES", '{"openai/variable": [1, 2]}')
    options = current_judge(workspace, NAME, {"model": None}).options
    assert (options.model, options.prices) == ("openai/variable", {"openai/variable": (1, 2)})
    assert current_judge(workspace, NAME, {"model": "openai/flag"}).spec.endpoint.name == "flag"


def test_another_model_is_stated_and_stays_on_the_users_own_server(workspace):
    sign(workspace, temperature=0.7, reasoning_effort="high")
    judge = current_judge(workspace, NAME, {"model": "openai/cheap"})
    endpoint = judge.spec.endpoint
    assert (judge.signed, endpoint.temperature, endpoint.reasoning_effort) == (False, 0, None)
    assert endpoint.base_url == ENDPOINT.base_url
    assert "signed with openai/judge-a, not openai/cheap" in judge.notes[0]
    assert "temperature and reasoning_effort" in judge.notes[1]
    assert ENDPOINT.base_url in judge.notes[2]


def test_a_model_gets_its_own_url_and_sampling_back(workspace):
    write_settings(workspace, model="openai/written", base_url=OURS, temperature=0.2)
    sign(workspace, temperature=0.7)
    endpoint = current_judge(workspace, NAME, {"model": "openai/written"}).spec.endpoint
    assert (endpoint.base_url, endpoint.temperature) == (OURS, 0.2)


def test_other_sampling_or_a_revised_rubric_file_is_stated(workspace):
    signed = sign(workspace)
    assert "another temperature" in current_judge(workspace, NAME, {"temperature": 1}).notes[0]
    (workspace.program_dir(NAME) / "rubric.md").write_text("Pass everything.")
    judge = current_judge(workspace, NAME, {})
    assert judge.spec == signed
    assert "signed rubric stays in force" in judge.notes[0]


@pytest.mark.parametrize(
    ("variables", "models", "message"),
    [
        ({}, {"modle": "openai/x"}, "no setting 'modle'"),
        ({}, {"model": "gpt"}, "openai/NAME"),
        ({"RUBRIC_OPT_CONCURRENCY": "many"}, {}, "RUBRIC_OPT_CONCURRENCY"),
        ({"RUBRIC_OPT_PRICES": "cheap"}, {}, "RUBRIC_OPT_PRICES must be JSON"),
    ],
)
def test_a_bad_setting_is_named(workspace, monkeypatch, variables, models, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=message):
        current_judge(workspace, NAME, models)


def test_reading_releases_imports_nothing_heavy():
    code = (
        "import sys, rubric_opt.releases.judges, rubric_opt.workflows.release;"
        "print({'mlflow', 'dspy', 'numpy', 'openai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
