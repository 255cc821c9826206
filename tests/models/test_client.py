"""Waves, streams and the cache."""

import asyncio
import itertools
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from rubric_opt.core.errors import InputError
from rubric_opt.models.budget import Budget
from rubric_opt.models.client import Client
from rubric_opt.models.wire import request_body
from tests.support.questions import echo, questions
from tests.support.server import ScriptedServer

ROOT = Path(__file__).parents[2]
LOCAL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def server():
    with ScriptedServer(echo) as server:
        yield server


def texts(replies):
    return [reply.text for reply in replies]


def test_a_wave_mixes_roles_and_endpoints_and_sends_twins_once(server):
    fired = []
    with (
        ScriptedServer(lambda _: "other") as other,
        Client(on_reply=lambda: fired.append(1)) as client,
    ):
        reflection = replace(questions(other.url, "x")[0], role="reflector")
        replies = client.ask([*questions(server.url, "aba"), reflection])
        usage = client.usage()
    assert texts(replies) == ["a", "b", "a", "other"]
    assert len(fired) == 4
    assert [(u.calls, u.cached_calls) for u in usage.values()] == [(2, 1), (0, 0), (1, 0)]
    assert usage["judge"].tokens == server.prompt_tokens + server.completion_tokens


def test_the_server_gets_the_body_that_exports_use(server):
    first = questions(server.url, ["电影 \ud83d"])[0]
    drawn = replace(first, user="again", sample=3)
    assert texts(Client(concurrency=1).ask([first, drawn])) == ["电影 ?", "again"]
    assert "seed" not in server.requests[0]
    assert server.requests[1] == request_body(drawn)
    assert server.requests[1]["seed"] == 3


def test_threads_share_one_limit_on_concurrency():
    with ScriptedServer(echo, delay=0.02) as server, Client(concurrency=3) as client:
        waves = [[f"{thread}.{n}" for n in range(5)] for thread in range(6)]
        with ThreadPoolExecutor(6) as pool:
            got = list(pool.map(lambda wave: client.ask(questions(server.url, wave)), waves))
    assert [texts(replies) for replies in got] == waves
    assert server.most_in_flight <= 3


def test_it_works_inside_any_event_loop_and_leaves_it_free():
    released = threading.Event()

    async def notebook(client, url):
        assert texts(client.ask(questions(url, "a"))) == ["a"]
        slow = asyncio.create_task(client.ask_async(questions(url, ["slow"])))
        await asyncio.to_thread(released.wait)
        assert texts(await client.ask_async(questions(url, "bc"))) == ["b", "c"]
        assert not slow.done()
        slow.cancel()

    def delay(body):
        if echo(body) != "slow":
            return 0
        released.set()
        return 60

    with ScriptedServer(echo, delay=delay) as server, Client() as client:
        for _ in range(2):
            asyncio.run(notebook(client, server.url))


def test_a_stream_keeps_order_and_goes_on_past_a_slow_job():
    seen_at_first_result = None
    with ScriptedServer(echo, delay=lambda body: 1 if echo(body) == "0" else 0) as server:
        jobs = ((n, questions(server.url, [n] * (n % 3 != 1))) for n in range(30))
        results = []
        for tag, replies in Client(concurrency=2).stream(jobs):
            seen_at_first_result = seen_at_first_result or server.calls
            results.append((tag, texts(replies)))
    assert results == [(n, [str(n)] * (n % 3 != 1)) for n in range(30)]
    assert seen_at_first_result > 4


def test_a_stream_reads_an_endless_input_lazily(server):
    jobs = ((n, questions(server.url, [n])) for n in itertools.count())
    with Client(concurrency=2) as client, closing(client.stream(jobs)) as stream:
        assert [tag for tag, _ in itertools.islice(stream, 20)] == list(range(20))


def test_the_cache_answers_a_new_client_without_a_call(server, tmp_path):
    requests = questions(server.url, "ab")
    first = Client(cache=tmp_path).ask(requests)
    again = Client(cache=tmp_path, budget=Budget(0, None))
    assert again.ask(requests) == first
    assert (server.calls, again.usage()["judge"].cached_calls) == (2, 2)


def test_fresh_asks_again_and_leaves_replays_as_they_were(tmp_path):
    numbers = itertools.count()
    with ScriptedServer(lambda _: str(next(numbers))) as server:
        requests = questions(server.url, "a")
        got = [Client(cache=tmp_path, fresh=fresh).ask(requests) for fresh in (False, True, False)]
    assert [texts(replies) for replies in got] == [["0"], ["1"], ["0"]]


def test_whatever_can_change_a_reply_misses_the_cache(server, tmp_path):
    (base,) = questions(server.url, "a")
    variants = [
        base,
        replace(base, sample=1),
        replace(base, system="Another rubric."),
        replace(base, response_format=None),
        replace(base, max_tokens=51),
        *questions(server.url, "a", "openai/other"),
        *questions(server.url, "a", temperature=0.5),
        *questions(server.url, "a", max_tokens=50),
        *questions(server.url, "a", reasoning_effort="low"),
    ]
    with Client(cache=tmp_path) as client:
        for request in variants:
            client.ask([request])
    assert server.calls == len(variants)


def test_the_cache_follows_openai_base_url(tmp_path, monkeypatch):
    with ScriptedServer(lambda _: "one") as one, ScriptedServer(lambda _: "two") as two:
        for server, expected in ((one, "one"), (two, "two")):
            monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
            assert texts(Client(cache=tmp_path).ask(questions(None, "a"))) == [expected]


def test_a_newer_or_damaged_cache_is_refused(server, tmp_path):
    with closing(sqlite3.connect(tmp_path / "replies.db")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer rubric-opt"):
        Client(cache=tmp_path).ask(questions(server.url, "a"))
    (tmp_path / "replies.db").write_text("not a database, whatever its name")
    with pytest.raises(InputError, match="delete the file"):
        Client(cache=tmp_path).ask(questions(server.url, "a"))


def test_embedded_requests_run_in_place_in_batch_mode_and_are_free(tmp_path):
    pytest.importorskip("torch").set_num_threads(1)
    requests = [replace(r, choices=("yes", "no")) for r in questions(None, "ab", LOCAL)]
    client = Client(cache=tmp_path, batch_dir=tmp_path / "batch", budget=Budget(2, 0.0))
    streamed = [replies[0] for _, replies in client.stream((r.user, [r]) for r in requests)]
    assert client.ask(requests) == streamed
    assert sum(streamed[0].probabilities) == pytest.approx(1)
    assert (client.usage()["judge"].calls, client.usage()["judge"].cost) == (2, 0)
    assert not (tmp_path / "batch").exists()


def start(url, folder):
    script = """
import sys, pathlib
from rubric_opt.models.budget import Budget
from rubric_opt.models.client import Client
from tests.support.questions import questions
folder = pathlib.Path(sys.argv[2])
budget = Budget(None, None, folder / "ledger.db")
client = Client(cache=folder, concurrency=4, budget=budget, prices={"scripted": (1, 1)})
client.ask(questions(sys.argv[1], range(40)))
"""
    command = [sys.executable, "-c", script, url, str(folder)]
    return subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_process_loses_only_the_calls_in_flight(tmp_path, stop):
    all_slots_stuck = threading.Event()

    def delay(_):
        if server.calls == 24:
            all_slots_stuck.set()
        return 60 if 20 < server.calls <= 24 else 0

    with ScriptedServer(echo, delay=delay) as server:
        process = start(server.url, tmp_path)
        assert all_slots_stuck.wait(60)
        process.send_signal(stop)
        process.communicate(timeout=60)
        client = Client(cache=tmp_path, budget=Budget(None, None, tmp_path / "ledger.db"))
        assert client.usage()["judge"].calls == 24
        assert texts(client.ask(questions(server.url, range(40)))) == [str(n) for n in range(40)]
    assert server.calls == client.usage()["judge"].calls == 44


def test_processes_share_a_new_cache_and_ledger_and_exit_quietly_unclosed(server, tmp_path):
    processes = [start(server.url, tmp_path) for _ in range(2)]
    assert [process.communicate(timeout=60)[1] for process in processes] == [b"", b""]
    client = Client(cache=tmp_path, budget=Budget(None, None, tmp_path / "ledger.db"))
    client.ask(questions(server.url, range(40)))
    usage = client.usage()["judge"]
    assert (usage.calls, usage.cached_calls) == (server.calls, 40)
