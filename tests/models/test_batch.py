"""The round trip through requests and results files."""

import json

import pytest

from rubric_opt.core.errors import BatchPendingError, BudgetError, InputError, ModelUnavailableError
from rubric_opt.models.budget import Budget
from rubric_opt.models.client import Client
from rubric_opt.models.wire import request_body
from tests.support.questions import echo, questions
from tests.support.server import Completion, ScriptedServer, answer_batch, error, with_faults

# Batch mode never connects.
URL = "http://127.0.0.1/v1"


def lines(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def suspend(folder, requests, **options):
    with pytest.raises(BatchPendingError) as pending:
        Client(batch_dir=folder, **options).ask(requests)
    return str(pending.value)


def round_trips(folder, requests, respond, **options):
    for _ in range(10):
        try:
            return Client(batch_dir=folder, **options).ask(requests)
        except BatchPendingError:
            assert answer_batch(folder, respond)
    raise AssertionError("The batch never finished.")


def test_a_wave_is_written_once_in_openais_format_with_one_model_to_a_file(tmp_path):
    requests = questions(URL, "aba") + questions(URL, "c", "openai/other")
    for _ in range(2):
        assert "001.results.jsonl, 002.results.jsonl" in suspend(tmp_path, requests)
    first, second = map(lines, sorted(tmp_path.glob("*.jsonl")))
    assert [line["body"] for line in first] == [request_body(r) for r in requests[:2]]
    assert (second[0]["method"], second[0]["url"]) == ("POST", "/v1/chat/completions")
    assert len({line["custom_id"] for line in first + second}) == 3


@pytest.mark.parametrize("fresh", [False, True])
def test_failed_and_missing_lines_are_asked_again_until_the_replies_are_the_live_ones(
    tmp_path, fresh
):
    with ScriptedServer(echo) as server:
        requests = questions(server.url, range(60))
        replies = round_trips(tmp_path, requests, with_faults(echo), cache=tmp_path, fresh=fresh)
        assert server.calls == 0
        assert replies == Client().ask(requests)
    assert 0 < len(lines(tmp_path / "002.requests.jsonl")) < 30


def test_a_stream_yields_what_it_has_and_writes_all_the_rest(tmp_path):
    requests = questions(URL, range(5000))
    round_trips(tmp_path, requests[:3] + requests[10:12], echo)
    tags = []
    stream = Client(batch_dir=tmp_path).stream((r.user, [r]) for r in requests)
    with pytest.raises(BatchPendingError):
        tags.extend(tag for tag, _ in stream)
    assert tags == ["0", "1", "2"]
    assert len(lines(tmp_path / "002.requests.jsonl")) == 4995


def test_a_wave_is_charged_when_written_and_settled_once(tmp_path):
    requests, folder = questions(URL, "abc"), tmp_path / "batch"
    options = {"prices": {"scripted": (1.0, 1.0)}}
    with pytest.raises(BudgetError):
        Client(batch_dir=folder, budget=Budget(2, None)).ask(requests)
    assert not list(folder.glob("*.jsonl"))
    options["budget"] = Budget(3, None, tmp_path / "ledger.db")
    for _ in range(2):
        suspend(folder, requests, **options)
    observer = Client(**options)
    assert observer.usage()["judge"] == observer.worst_case(requests)
    for _ in range(2):
        replies = round_trips(folder, requests, echo, **options)
    usage = observer.usage()["judge"]
    assert (usage.calls, usage.prompt_tokens) == (3, sum(reply.prompt_tokens for reply in replies))


def test_a_reasoning_model_is_learned_from_results(tmp_path):
    def respond(body):
        if "temperature" in body:
            return error(400, "Unsupported value: 'temperature'")
        return echo(body) if body["max_tokens"] > 1000 else Completion("", "length")

    assert round_trips(tmp_path, questions(URL, "a"), respond, cache=tmp_path)[0].text == "a"
    assert round_trips(tmp_path, questions(URL, "b"), respond, cache=tmp_path)[0].text == "b"
    assert len(list(tmp_path.glob("*.requests.jsonl"))) == 3 + 1


def test_one_rejected_line_is_a_reply_but_all_of_them_are_an_error(tmp_path):
    def respond(body):
        return error(400, "Nope.") if echo(body) == "x" else echo(body)

    replies = round_trips(tmp_path / "some", questions(URL, "ax"), respond)
    assert [reply.finish for reply in replies] == ["stop", "rejected"]
    with pytest.raises(ModelUnavailableError, match="Nope"):
        round_trips(tmp_path / "all", questions(URL, "ab"), lambda _: error(400, "Nope."))


def test_error_lines_of_both_services_and_a_torn_download_are_understood(tmp_path):
    requests = questions(URL, "abcd")
    suspend(tmp_path, requests)
    answer_batch(tmp_path, echo)
    results = tmp_path / "001.results.jsonl"
    d, c, b, a = lines(results)
    vllm_error = {"error": {"message": "This model's maximum context length is 8.", "code": 400}}
    b |= {"response": {"status_code": 400, "body": None}, "error": vllm_error}
    c |= {"response": None, "error": {"code": "batch_expired", "message": "Too late."}}
    results.write_text("\r\n".join(map(json.dumps, [a, b, c, d]))[:-30], "utf-8-sig")
    assert "Too late" in suspend(tmp_path, requests)
    assert [echo(line["body"]) for line in lines(tmp_path / "002.requests.jsonl")] == ["c", "d"]
    finishes = [reply.finish for reply in round_trips(tmp_path, requests, echo)]
    assert finishes == ["stop", "too_long", "stop", "stop"]


@pytest.mark.parametrize("mistake", ["an error page", "the requests"])
def test_the_wrong_file_saved_as_results_is_refused_before_paying_again(tmp_path, mistake):
    suspend(tmp_path, questions(URL, "a"))
    sent = (tmp_path / "001.requests.jsonl").read_text()
    (tmp_path / "001.results.jsonl").write_text(sent if mistake == "the requests" else "<html>")
    with pytest.raises(InputError, match=r"001\.results\.jsonl"):
        Client(batch_dir=tmp_path).ask(questions(URL, "a"))
