"""Caps, prices and the ledger."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from rubric_opt.core.errors import BudgetError, InputError
from rubric_opt.core.usage import Usage
from rubric_opt.models.budget import Budget
from rubric_opt.models.client import Client
from tests.support.questions import echo, questions
from tests.support.server import Completion, Raw, ScriptedServer, error, with_faults

PRICES = {"openai/scripted": (1000.0, 2000.0)}


def billed(server):
    return server.prompt_tokens * 0.001 + server.completion_tokens * 0.002


@pytest.mark.parametrize("caps", [(9, None), (None, 1.0)])
def test_a_wave_that_may_not_fit_is_not_begun(caps):
    with ScriptedServer(echo) as server, pytest.raises(BudgetError, match="raise --max-c"):
        Client(budget=Budget(*caps), prices=PRICES).ask(questions(server.url, range(10)))
    assert server.calls == 0


def test_a_wave_fits_a_cap_of_exactly_its_worst_case():
    with ScriptedServer(echo) as server:
        requests = questions(server.url, range(10))
        worst = Client(prices=PRICES).worst_case(requests)
        client = Client(budget=Budget(worst.calls, worst.cost), prices=PRICES)
        client.ask(requests)
    assert client.usage()["judge"].cost == pytest.approx(billed(server))
    assert billed(server) < client.estimate(requests).cost < worst.cost


def test_retries_count_and_resumptions_share_the_cap(tmp_path):
    faults = [error(503, "Busy.")]
    with ScriptedServer(with_faults(echo, 0.4, faults=faults)) as server:
        for _ in range(3):
            client = Client(cache=tmp_path, budget=Budget(25, None, tmp_path / "ledger.db"))
            with pytest.raises(BudgetError):
                list(client.stream((0, [r]) for r in questions(server.url, range(24))))
    assert server.calls == client.usage()["judge"].calls == 25


def test_a_stream_uses_a_cost_cap_up_without_passing_it_or_losing_a_reply(tmp_path):
    with ScriptedServer(lambda _: "x" * 190, delay=0.01) as server:
        requests = questions(server.url, range(100))
        client = Client(cache=tmp_path, budget=Budget(None, 3.0), prices=PRICES)
        with pytest.raises(BudgetError):
            list(client.stream((0, [r]) for r in requests))
        assert 3.0 - client.worst_case(requests[-1:]).cost < billed(server) <= 3.0
        Client(cache=tmp_path).ask(requests)
    assert server.calls == 100


def test_more_room_to_think_is_asked_for_only_within_the_cap():
    with ScriptedServer(lambda _: Completion("", "length")) as server, suppress(BudgetError):
        Client(budget=Budget(None, 1.0), prices=PRICES).ask(questions(server.url, "a"))
    assert [body["max_tokens"] for body in server.requests] == [50]


def test_a_reply_without_token_counts_is_charged_its_worst_case():
    with ScriptedServer(lambda _: Raw(200, {"choices": [{"message": {"content": "a"}}]})) as server:
        client, requests = Client(prices=PRICES), questions(server.url, "a")
        client.ask(requests)
    assert client.usage()["judge"] == client.worst_case(requests)


def test_a_reserve_is_held_until_the_block_ends():
    with ScriptedServer(echo) as server:
        client = Client(budget=Budget(5, None))
        holdout = questions(server.url, "xyz")
        with client.reserving(client.worst_case(holdout)):
            assert client.affords(Usage(calls=2))
            assert not client.affords(Usage(calls=3))
            client.ask(questions(server.url, "ab"))
            with pytest.raises(BudgetError):
                client.ask(questions(server.url, "c"))
        assert len(client.ask(holdout)) == 3


def test_prices_come_from_the_table_and_an_unknown_one_refuses_a_cost_cap():
    with ScriptedServer(echo) as server:
        client = Client()
        client.ask(questions(server.url, "a", "openai/gpt-4o-mini"))
        listed = (server.prompt_tokens * 0.15 + server.completion_tokens * 0.6) / 1e6
        assert client.usage()["judge"].cost == pytest.approx(listed)
        assert client.estimate(questions(server.url, "a")).cost is None
        with pytest.raises(InputError, match=r'prices = \{ "openai/scripted"'):
            Client(budget=Budget(None, 5.0)).ask(questions(server.url, "a"))
    assert server.calls == 1


def test_an_estimate_loads_no_engine_and_writes_no_file(tmp_path):
    script = """
import pathlib, sys
from rubric_opt.models.client import Client
from tests.support.questions import questions
client = Client(cache=pathlib.Path(sys.argv[1]))
assert client.estimate(questions("http://127.0.0.1/v1", "a", "openai/gpt-4o")).cost > 0
assert client.estimate(questions(None, "a", "local/any")).cost == 0
assert not {"aiohttp", "openai", "torch"} & set(sys.modules)
"""
    command = [sys.executable, "-c", script, str(tmp_path)]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    assert not list(tmp_path.iterdir())
