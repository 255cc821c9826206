"""What fuzzing found: responses that no sane server sends."""

import pytest

from rubric_opt import ModelUnavailableError
from rubric_opt.models.client import Client
from tests.support.questions import questions
from tests.support.server import Raw, ScriptedServer, error


def ask(answer, client=None):
    with ScriptedServer(lambda _: answer) as server:
        return (client or Client()).ask(questions(server.url, "a"))[0]


@pytest.mark.parametrize("count", [-1_000_000, 10**30, float("inf"), float("nan")])
def test_impossible_token_counts_are_charged_as_no_counts_are(count):
    charged = []
    for usage in ({}, {"prompt_tokens": count, "completion_tokens": 5}):
        client, body = Client(), {"choices": [{"message": {"content": "fine"}}], "usage": usage}
        assert ask(Raw(200, body), client).text == "fine"
        charged.append(client.usage()["judge"].tokens)
    assert charged[0] == charged[1] > 0


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Raw(200, "[" * 200_000), b"not a chat completion"),
        (error(401, "Half a character: \ud800"), b"Half a character: ?"),
    ],
    ids=["deep nesting", "lone surrogate"],
)
def test_an_unreadable_response_is_an_error_that_can_be_printed(answer, expected, monkeypatch):
    monkeypatch.setenv("RUBRIC_OPT_OUTAGE_SECONDS", "0.2")
    with pytest.raises(ModelUnavailableError) as raised:
        ask(answer)
    assert expected in str(raised.value).encode()


def test_thinking_that_is_stuck_in_a_loop_counts_as_cut_off():
    assert ask("<think>" + '{"a":"' * 20 + "</think>fine").text == "fine"
    assert ask("<think>" + '{"a":"' * 20_000 + "</think>fine").finish == "length"
