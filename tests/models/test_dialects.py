"""Reasoning models, and servers that refuse part of a request."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubric_opt.models.client import Client
from rubric_opt.models.thinking import final_answer
from rubric_opt.models.wire import request_body
from tests.support.questions import echo, questions
from tests.support.server import Completion, Raw, ScriptedServer, error

ANSWER = '{"score": 1}'
OUT_OF_ROOM = [
    Completion("", "length", thinking_tokens=49),
    Completion(None, "length", {"reasoning_content": "Let me see"}),
    Completion('{"sco', "length", {"reasoning": "Let me see"}),
    Completion("<think>Let me see", "length"),
    error(400, "Could not finish the message because max_tokens or model output limit was reached"),
]
TEXT = st.lists(st.sampled_from(["<think>", "</think>", '"', "{", "}", "\\", "é "])).map("".join)


@pytest.mark.parametrize(
    ("answer", "text", "finish"),
    [
        (f'<think>Maybe {{"score": 0}}</think>\n{ANSWER}', ANSWER, "stop"),
        (f"The template opened the tag.</think>{ANSWER}", ANSWER, "stop"),
        (f'<think>It says </think>{{"score": 0}}, a trick.</think>{ANSWER}', ANSWER, "stop"),
        (Completion(ANSWER, message={"reasoning_content": '{"score": 0}'}), ANSWER, "stop"),
        (
            Completion(
                message={"content": [{"type": "thinking"}, {"type": "text", "text": ANSWER}]}
            ),
            ANSWER,
            "stop",
        ),
        (f"<think>Perhaps {ANSWER}", "The reply was cut off; raise max_tokens.", "length"),
    ],
)
def test_only_the_final_answer_is_returned(answer, text, finish):
    with ScriptedServer(lambda _: answer) as server:
        (reply,) = Client().ask(questions(server.url, "a", max_tokens=99))
    assert (reply.text, reply.finish) == (text, finish)


@settings(derandomize=True, deadline=None)
@given(TEXT, st.sampled_from(["{}", "```json\n{}\n```", "Verdict: {}"]))
def test_tags_quoted_in_the_answer_change_nothing(reason, wrapping):
    answer = wrapping.format(json.dumps({"reason": reason, "score": 0}))
    assert final_answer(answer) == answer
    assert final_answer(f"<think>Hm.</think>\n{answer}") == answer


def thinker(cut_off, needs=1000):
    def respond(body):
        if "max_tokens" in body:
            return error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if "temperature" in body:
            return error(400, "Unsupported value.", param="temperature")
        return echo(body) if body["max_completion_tokens"] >= needs else cut_off

    return respond


@pytest.mark.parametrize("cut_off", OUT_OF_ROOM)
def test_a_reasoning_model_is_learned_once_and_remembered(cut_off, tmp_path):
    with ScriptedServer(thinker(cut_off)) as server:
        replies = Client(cache=tmp_path, concurrency=1).ask(questions(server.url, "ab"))
        replies += Client(cache=tmp_path).ask(questions(server.url, "abc"))
    assert [reply.text for reply in replies] == list("ababc")
    assert server.calls == 3 + 3


def test_known_reasoning_models_need_no_failed_call():
    with ScriptedServer(thinker(OUT_OF_ROOM[0])) as server:
        requests = questions(server.url, "a", "openai/gpt-5-mini")
        assert Client().ask(requests)[0].text == "a"
    assert server.requests == [request_body(requests[0])]


@pytest.mark.parametrize(("max_tokens", "rooms"), [(None, [50, 4146, 16434]), (70, [70])])
def test_room_grows_within_bounds_and_never_past_the_users(max_tokens, rooms):
    with ScriptedServer(lambda _: OUT_OF_ROOM[0]) as server:
        assert Client().ask(questions(server.url, "a", max_tokens=max_tokens))[0].finish == "length"
    assert [body["max_tokens"] for body in server.requests] == rooms


def test_room_to_think_shrinks_to_fit_a_small_context_window():
    def respond(body):
        if body["max_tokens"] > 2000:
            return error(400, "This model's maximum context length is 2048 tokens.")
        return "fits" if body["max_tokens"] > 600 else OUT_OF_ROOM[1]

    with ScriptedServer(respond) as server:
        assert Client().ask(questions(server.url, "a"))[0].text == "fits"


@pytest.mark.parametrize("accepted", ["json_object", None])
@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "This response_format type is unavailable now"),
        Raw(422, {"detail": "Unsupported fields in the request: {'response_format'}"}),
        error(500, "1 validation error: response_format.type"),
        error(400, "Bad request"),
    ],
)
def test_the_output_format_steps_down(accepted, refusal):
    def kind(body):
        return body.get("response_format", {}).get("type")

    with ScriptedServer(lambda body: "ok" if kind(body) in (accepted, None) else refusal) as server:
        replies = Client(concurrency=1).ask(questions(server.url, "ab"))
    assert [reply.text for reply in replies] == ["ok", "ok"]
    assert [kind(body) for body in server.requests[-2:]] == [accepted, accepted]


def test_one_odd_request_does_not_take_the_schema_from_the_others():
    def respond(body):
        odd = echo(body) == "x" and "response_format" in body
        return error(400, "Failed to generate JSON.") if odd else "ok"

    with ScriptedServer(respond) as server:
        replies = Client(concurrency=1).ask(questions(server.url, "axb"))
    assert {reply.text for reply in replies} == {"ok"}
    assert server.requests[-1]["response_format"]["type"] == "json_schema"


def test_a_refused_seed_is_dropped():
    with ScriptedServer(lambda b: error(400, 'Unknown "seed"') if "seed" in b else "ok") as server:
        assert Client().ask([replace(questions(server.url, "a")[0], sample=1)])[0].text == "ok"
