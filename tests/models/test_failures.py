"""Outages, bad requests and keys."""

import itertools
import socket

import pytest

from rubric_opt.core.endpoint import ModelOptions
from rubric_opt.core.errors import InputError, ModelUnavailableError
from rubric_opt.models.client import Client
from rubric_opt.models.request import Request
from tests.support.questions import echo, questions
from tests.support.server import Completion, Drop, Raw, ScriptedServer, error, with_faults

CANARY = "canary-0123456789"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("RUBRIC_OPT_OUTAGE_SECONDS", "0.2")


def test_mixed_faults_change_no_reply():
    with ScriptedServer(echo) as clean, ScriptedServer(with_faults(echo)) as faulty:
        client = Client()
        replies = client.ask(questions(faulty.url, range(200)))
        assert replies == Client().ask(questions(clean.url, range(200)))
    assert client.usage()["judge"].calls == faulty.calls > 220


def test_a_stall_is_abandoned_and_asked_again(monkeypatch):
    monkeypatch.setenv("RUBRIC_OPT_TIMEOUT", "0.5")
    answers = itertools.chain([Drop(after=600)], itertools.repeat("at last"))
    with ScriptedServer(lambda _: next(answers)) as server:
        assert Client().ask(questions(server.url, "a"))[0].text == "at last"


def test_rate_limits_lower_the_concurrency():
    def respond(body):
        return error(429, "Slow down.", retry_after=0.01) if server.in_flight >= 3 else echo(body)

    with ScriptedServer(respond, delay=0.01) as server:
        replies = Client(concurrency=32).ask(questions(server.url, range(60)))
    assert [reply.text for reply in replies] == [str(n) for n in range(60)]
    assert server.calls < 200


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (error(401, "No."), "refused the key.*RUBRIC_OPT_API_KEY"),
        (error(404, "The model does not exist.", code="model_not_found"), "was not found"),
        (Raw(404, {"error": "model 'x' not found"}), "model 'x' not found"),
        (error(429, "You exceeded your quota.", code="insufficient_quota"), "no quota"),
        (error(429, "Tomorrow.", retry_after=86400), "rate limited"),
        (Raw(307, headers={"Location": "/elsewhere"}), "base URL"),
    ],
)
def test_a_hopeless_endpoint_stops_the_wave_at_once(answer, expected):
    with (
        ScriptedServer(lambda _: answer) as server,
        pytest.raises(ModelUnavailableError, match=expected),
    ):
        Client(concurrency=2).ask(questions(server.url, range(100)))
    assert server.calls <= 2


def test_a_dead_endpoint_costs_no_calls():
    # One at a time: an attempt that is still in flight when a wave fails stays charged.
    client = Client(concurrency=1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        with pytest.raises(ModelUnavailableError, match="not answering"):
            client.ask(questions(url, range(50)))
    assert client.usage()["judge"].calls == 0


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("fault", [error(500, "Down."), error(400, "Account closed."), Drop()])
def test_an_outage_is_never_a_reply_and_the_run_resumes(fault, tmp_path):
    with ScriptedServer(lambda body: echo(body) if server.calls <= 10 else fault) as server:
        requests = questions(server.url, range(30))
        finishes = []
        stream = Client(cache=tmp_path, concurrency=4).stream((0, [r]) for r in requests)
        with pytest.raises(ModelUnavailableError):
            finishes.extend(replies[0].finish for _, replies in stream)
        assert set(finishes) == {"stop"}
        server.respond = echo
        client = Client(cache=tmp_path)
        assert len(client.ask(requests)) == 30
    assert client.usage()["judge"].calls == 20


@pytest.mark.parametrize("count", [1, 100])
def test_an_endpoint_that_rejects_everything_is_unavailable(count):
    with (
        ScriptedServer(lambda _: error(400, "Nope.")) as server,
        pytest.raises(ModelUnavailableError, match=r"rejects every request.*Nope"),
    ):
        Client(concurrency=4).ask(questions(server.url, range(count)))
    assert server.calls < 25


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize(
    ("answer", "finish"),
    [
        (error(400, "Too much.", code="context_length_exceeded"), "too_long"),
        (error(400, "the request exceeds the available context size"), "too_long"),
        (Raw(400, {"object": "error", "message": "The maximum context length is 8."}), "too_long"),
        (Raw(413, "<html>Too large</html>"), "too_long"),
        (error(400, "Filtered.", code="content_filter"), "refusal"),
        (Completion(message={"refusal": "I cannot."}), "refusal"),
        (Completion("", "content_filter"), "refusal"),
        (Completion('{"reason": "It', "length"), "length"),
        (error(400, "Nope."), "rejected"),
        (Raw(403, "<html>Blocked</html>"), "rejected"),
        (error(500, "Failed to parse the output."), "rejected"),
    ],
)
def test_a_problem_of_one_request_is_its_reply(answer, finish):
    with ScriptedServer(lambda body: answer if echo(body) == "x" else echo(body)) as server:
        replies = Client(concurrency=1).ask(questions(server.url, "axb"))
    assert [reply.finish for reply in replies] == ["stop", finish, "stop"]
    assert replies[1].text


def test_a_lone_rejected_request_is_not_mistaken_for_an_outage():
    with ScriptedServer(lambda body: error(400, "No.") if echo(body) == "x" else "") as server:
        assert Client().ask(questions(server.url, "x"))[0].finish == "rejected"


@pytest.mark.parametrize(
    ("counted", "finish"), [(4096, "too_long"), (2050, "too_long"), (9000, "stop")]
)
def test_a_prompt_that_the_server_silently_trimmed_is_too_long(counted, finish):
    trimmed = {"choices": [{"message": {"content": "{}"}}], "usage": {"prompt_tokens": counted}}
    with ScriptedServer(lambda _: Raw(200, trimmed)) as server:
        assert Client().ask(questions(server.url, ["word " * 9000]))[0].finish == finish


def test_each_key_goes_only_to_its_own_server(monkeypatch):
    with ScriptedServer(echo) as home, ScriptedServer(echo) as other, ScriptedServer(echo) as third:
        monkeypatch.setenv("OPENAI_BASE_URL", home.url)
        monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
        monkeypatch.setenv("OPENAI_ORG_ID", "org")
        monkeypatch.setenv("RUBRIC_OPT_META_API_KEY", " meta-key\n")
        Client().ask(questions(None, "a") + questions(other.url, "a"))
        monkeypatch.setenv("RUBRIC_OPT_API_KEY", "judge-key")
        options = ModelOptions(
            model="openai/m",
            base_url=other.url,
            meta_base_url=third.url,
            reflector_base_url=third.url,
        )
        for role in ("judge", "meta_judge", "reflector"):
            Client().ask([Request(role, options.endpoint(role), "", "a", 5)])
    sent = [
        [(h.get("Authorization"), h.get("OpenAI-Organization")) for h in server.headers]
        for server in (home, other, third)
    ]
    assert sent == [
        [("Bearer openai-key", "org")],
        [(None, None), ("Bearer judge-key", None)],
        [("Bearer meta-key", None), (None, None)],
    ]


def test_an_echoed_key_reaches_no_message_and_no_file(monkeypatch, tmp_path):
    monkeypatch.setenv("RUBRIC_OPT_API_KEY", CANARY)
    answers = {"a": f"You sent {CANARY}", "b": error(400, f"Context size\nfor {CANARY}")}
    with ScriptedServer(lambda body: answers[echo(body)]) as server:
        with Client(cache=tmp_path) as client:
            assert CANARY not in repr(client.ask(questions(server.url, "ab")))
        server.key = "another"
        with pytest.raises(ModelUnavailableError) as refused:
            Client().ask(questions(server.url, "a"))
    assert CANARY not in str(refused.value)
    assert not any(CANARY.encode() in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("RUBRIC_OPT_API_KEY", f"“{CANARY}”"),
        ("OPENAI_BASE_URL", f"http://me:{CANARY}@127.0.0.1/v1"),
        ("RUBRIC_OPT_TIMEOUT", "soon"),
    ],
)
def test_a_bad_variable_is_named_but_not_quoted(monkeypatch, variable, value):
    with ScriptedServer(echo) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv(variable, value)
        with pytest.raises(InputError, match=variable) as refused:
            Client().ask(questions(None, "a"))
    assert CANARY not in str(refused.value)
