import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from rubric_opt import Checks, Gate, Judge
from rubric_opt.cli.app import app
from rubric_opt.core.errors import InputError, ModelUnavailableError
from rubric_opt.data.labels import read_outputs
from rubric_opt.releases import signoff
from rubric_opt.releases.log import version_file
from tests.support.judging import column, rows_of, write_criterion
from tests.support.runs import NAME, made_up_run, make_live

pytestmark = pytest.mark.usefixtures("server")
BOTH = [NAME, "spoiler_free"]


def generator(*outputs):
    """A generator of these outputs, and the list of the feedback that it was given."""
    heard = []

    def generate(feedback):
        heard.append(feedback)
        return outputs[len(heard) - 1]

    return generate, heard


def roll_back(home):
    signoff.roll_back(home, signoff.plan_rollback(home, NAME), "release-lead", None)


def test_a_judge_answers_one_item_many_items_and_asynchronously():
    with Judge.load(NAME) as judge:
        assert (judge.version, judge.signed) == (None, False)
        assert judge(output="0.2/bland").reason == "bland"
        assert asyncio.run(judge.acall(output="0.9")).passed
        rows = [{"id": 1, "output": 0.9}, {"output": "garbage"}]
        assert [verdict.passed for verdict in judge.many(rows)] == [True, None]
        assert judge.many([]) == []
        with pytest.raises(ModelUnavailableError):
            judge(output="down")


def test_a_judge_is_the_live_version_and_says_when_its_model_is_not(home, server, caplog):
    make_live(home, made_up_run(home, "Fail empty praise."))
    judge = Judge.load(NAME)
    assert (judge.version, judge.signed) == (1, True)
    Judge(judge.spec)(output="0.9")
    assert "Fail empty praise." in server.requests[0]["messages"][0]["content"]
    assert not Judge.load(NAME, model="openai/other").signed
    assert "not openai/other" in caplog.text


@pytest.mark.parametrize(
    ("fields", "message"), [({}, "needs 'output'"), ({"output": "", "ouput": ""}, "no field")]
)
def test_a_missing_or_unknown_field_is_refused(fields, message):
    for judge in (Judge.load(NAME), Gate(NAME, draft=True).check):
        with pytest.raises(InputError, match=message):
            judge(**fields)


@pytest.mark.parametrize("second", ["0.4", "garbage", "down"])
def test_a_fail_an_error_or_an_outage_on_any_criterion_closes_the_gate(second):
    gate = Gate(BOTH, draft=True)
    decision = gate.check(output=f"0.9 spoiler={second}")
    assert (bool(decision), decision.outcome, decision.output) == (False, "dropped", None)
    assert decision.reasons["spoiler_free"]
    assert gate.check(output="0.9").output == "0.9"


@pytest.mark.parametrize("advice", ["0.1", "down"])
def test_an_advisory_criterion_never_closes_the_gate(advice):
    gate = Gate(NAME, advisory="spoiler_free", draft=True)
    for decision in (
        gate.check(output=f"0.9 spoiler={advice}"),
        asyncio.run(gate.acheck(output=f"0.9 spoiler={advice}")),
    ):
        assert decision.outcome == "served"
        assert not decision.verdicts["spoiler_free"]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_critic_hands_back_the_failing_reasons(asynchronous):
    gate = Gate(BOTH, draft=True)
    generate, heard = generator("0.1/bland spoiler=0.2/ending", "0.9 spoiler=0.2/twist", "0.9")

    async def generate_later(feedback):
        return generate(feedback)

    decision = asyncio.run(gate.arun(generate_later)) if asynchronous else gate.run(generate)
    assert (decision.outcome, decision.output, decision.attempts) == ("revised", "0.9", 3)
    assert heard[0] is None
    assert str(heard[1]) == "- bland\n- ending"
    assert heard[2].reasons == {"spoiler_free": "twist"}
    assert heard[2].output == "0.9 spoiler=0.2/twist"


@pytest.mark.parametrize(
    ("settings", "output", "attempts"),
    [({}, "0.1", 4), ({"retries": 0}, "0.1", 1), ({}, "down", 1)],
)
def test_the_critic_gives_up(settings, output, attempts):
    generate, heard = generator(*[output] * 9)
    decision = Gate(NAME, draft=True, **settings).run(generate)
    assert (decision.outcome, decision.attempts, len(heard)) == ("dropped", attempts, attempts)


def test_a_failed_check_costs_no_call_and_is_fed_back(server):
    generate, heard = generator("0.9 and then some", "0.9")
    assert Gate(NAME, draft=True, checks=Checks(max_length=5)).run(generate).outcome == "revised"
    assert "over the limit of 5" in str(heard[1])
    assert server.calls == 1


def test_a_mistake_in_the_call_is_refused_before_anything_is_generated():
    write_criterion("both", "")
    generate, heard = generator("0.9")
    with pytest.raises(InputError, match="needs 'input'"):
        Gate("both", draft=True).run(generate)
    assert not heard
    with pytest.raises(InputError, match="whole output"):
        Gate(NAME, draft=True).run(lambda _: iter(["0.9"]))


def test_the_gate_refuses_an_unreleased_criterion_and_an_empty_list():
    with pytest.raises(InputError, match="draft=True"):
        Gate(NAME)
    with pytest.raises(InputError, match="at least one"):
        Gate([])


def test_a_running_gate_follows_promotions_and_rollbacks(home, server):
    def sent():
        assert gate.check(output="0.9")
        return server.requests[-1]["messages"][0]["content"]

    make_live(home, made_up_run(home, "First rule."))
    gate = Gate(NAME, log="log.jsonl")
    assert "Second rule." not in sent()
    make_live(home, made_up_run(home, "Second rule."))
    assert "Second rule." in sent()
    roll_back(home)
    assert "Second rule." not in sent()
    roll_back(home)
    assert "No version" in gate.check(output="0.9").reasons[NAME]
    versions = [verdicts[NAME]["version"] for verdicts in column("verdicts", "log.jsonl")]
    assert versions == [1, 2, 1, None]


def test_a_version_edited_on_disk_closes_a_running_gate(home):
    make_live(home, made_up_run(home, "First rule."))
    gate = Gate(NAME)
    make_live(home, made_up_run(home, "Second rule."))
    path = version_file(home, NAME, 2)
    path.write_bytes(path.read_bytes().replace(b"Second", b"Forged"))
    assert "edited" in gate.check(output="0.9").reasons[NAME]


def test_the_log_holds_each_decision_with_its_last_attempt():
    gate = Gate(NAME, draft=True, log="logs/gate.jsonl")
    metadata = {"id": 7, "new": True, "decision": "mine", "output": "mine"}
    gate.run(generator("0.1", "0.9/fine 具体的")[0], metadata=metadata)
    [row] = rows_of("logs/gate.jsonl")
    assert (row["format"], row["id"], row["decision"], row["attempts"]) == (1, "7", "revised", 2)
    assert (row["output"], row["new"], row["source_decision"]) == ("0.9/fine 具体的", True, "mine")
    assert row["rejected"] == ["0.1"]
    assert row["verdicts"][NAME]["reason"] == "fine"
    assert row["verdicts"][NAME]["identity"] == Judge.load(NAME).spec.identity


def test_threads_share_one_gate_and_one_log():
    outputs = [f"{n / 40} {'x' * 20_000}" for n in range(40)]
    with Gate(NAME, draft=True, log="log.jsonl") as gate, ThreadPoolExecutor(8) as pool:
        served = list(pool.map(lambda output: bool(gate.check(output=output)), outputs))
    assert served == [False] * 20 + [True] * 20
    assert sorted(column("output", "log.jsonl")) == sorted(outputs)


def test_the_log_can_be_sampled_for_raters(home):
    gate = Gate(NAME, draft=True, log="log.jsonl")
    outputs = {f"{n / 10} =1+1" for n in range(10)}
    for output in outputs:
        gate.check(output=output)
    result = CliRunner().invoke(app, ["sample", "log.jsonl", "--size", "10", "--out", "sheet.xlsx"])
    assert result.exit_code == 0, result.stderr
    sheet = read_outputs("sheet.xlsx", home.program(NAME).criterion)
    assert {one.fields["output"] for one in sheet} == outputs
