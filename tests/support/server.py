"""A scripted OpenAI-compatible server on loopback, for tests and benchmarks."""

import asyncio
import json
import random
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from aiohttp import web

Body = dict[str, Any]


@dataclass(frozen=True)
class Completion:
    """A successful reply with more than content, such as a cut-off or a thinking field."""

    content: str | None = None
    finish_reason: str = "stop"
    message: Mapping[str, Any] = field(default_factory=dict)
    """More fields of the message, such as `refusal` or `reasoning_content`."""
    thinking_tokens: int = 0


@dataclass(frozen=True)
class Raw:
    """An HTTP response exactly as given; a dict is sent as JSON."""

    status: int = 200
    body: str | Body = ""
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Drop:
    """Close the connection without a reply; with `after` seconds, a stall."""

    after: float = 0.0


Answer = str | Body | Completion | Raw | Drop
Respond = Callable[[Body], Answer]


def error(status: int, message: str, *, retry_after: float | None = None, **details: str) -> Raw:
    """An error in OpenAI's form; `details` are fields such as `code` and `param`."""
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Raw(status, {"error": {"message": message, **details}}, headers)


MIXED_FAULTS: tuple[Answer, ...] = (
    error(429, "Rate limit reached.", retry_after=0.05, code="rate_limit_exceeded"),
    error(500, "The server had an error."),
    error(503, "The server is overloaded."),
    Raw(502, "<html>Bad gateway</html>"),
    Raw(200, "<html>Please wait</html>"),
    Raw(200, ""),
    Drop(),
    Drop(after=0.3),
)


def with_faults(
    respond: Respond, rate: float = 0.2, seed: int = 0, faults: Sequence[Answer] = MIXED_FAULTS
) -> Respond:
    """Fail a share of attempts. Which ones does not depend on the order of arrival."""
    attempts: Counter[str] = Counter()

    def faulty(body: Body) -> Answer:
        text = json.dumps(body, sort_keys=True)
        attempts[text] += 1
        draw = random.Random(f"{seed} {attempts[text]} {text}")
        return draw.choice(faults) if draw.random() < rate else respond(body)

    return faulty


def _completion(body: Body, answer: str | Body | Completion) -> Body:
    if not isinstance(answer, Completion):
        answer = Completion(answer if isinstance(answer, str) else json.dumps(answer))
    prompt = sum(len(str(message["content"])) for message in body["messages"]) // 4 + 1
    written = len(answer.content or "") // 4 + 1 + answer.thinking_tokens
    message = {"role": "assistant", "content": answer.content, **answer.message}
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": 0,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": answer.finish_reason}],
        "usage": {
            "prompt_tokens": prompt,
            "completion_tokens": written,
            "total_tokens": prompt + written,
            "completion_tokens_details": {"reasoning_tokens": answer.thinking_tokens},
        },
    }


def answer_batch(path: Path, respond: Respond) -> int:
    """Write the results of a requests file, or of all that lack them in a folder.

    Lines come back in reverse order, and a `Drop` leaves its line out. Returns the lines read.
    """
    if path.is_dir():
        files = sorted(path.glob("*.requests.jsonl"))
        return sum(answer_batch(file, respond) for file in files if not _results(file).exists())
    requests = [json.loads(line) for line in path.read_bytes().splitlines()]
    lines = []
    for request in reversed(requests):
        answer = respond(request["body"])
        if isinstance(answer, Drop):
            continue
        if not isinstance(answer, Raw):
            answer = Raw(200, _completion(request["body"], answer))
        response = {"status_code": answer.status, "request_id": "scripted", "body": answer.body}
        lines.append({"custom_id": request["custom_id"], "response": response, "error": None})
    _results(path).write_text("".join(json.dumps(line) + "\n" for line in lines), "utf-8")
    return len(requests)


def _results(requests: Path) -> Path:
    return requests.with_name(requests.name.replace("requests", "results"))


class ScriptedServer:
    """Answers chat completions with `respond(body)`, which must not block.

    An exception in `respond` is raised when the server closes. With `record=False`, bodies and
    headers are not kept.
    """

    def __init__(
        self,
        respond: Respond,
        *,
        delay: float | Callable[[Body], float] = 0.0,
        key: str | None = None,
        record: bool = True,
    ) -> None:
        self.respond = respond
        self.delay = delay
        self.key = key
        self.url = ""
        self.requests: list[Body] = []
        self.headers: list[Mapping[str, str]] = []
        self.calls = self.prompt_tokens = self.completion_tokens = 0
        self.in_flight = self.most_in_flight = 0
        self._record = record
        self._script_error: Exception | None = None

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._script_error:
            raise self._script_error

    async def _start(self) -> None:
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/v1/chat/completions", self._handle)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _handle(self, request: web.Request) -> web.Response:
        body = await request.json()
        self.calls += 1
        if self._record:
            self.requests.append(body)
            self.headers.append(request.headers)
        answer = self._answer(body, request.headers.get("Authorization", ""))
        delay = self.delay(body) if callable(self.delay) else self.delay
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(answer.after if isinstance(answer, Drop) else delay)
        finally:
            self.in_flight -= 1
        if isinstance(answer, Drop):
            if request.transport:
                request.transport.abort()
            return web.Response()
        if isinstance(answer.body, str):
            return web.Response(text=answer.body, status=answer.status, headers=answer.headers)
        return web.json_response(answer.body, status=answer.status, headers=answer.headers)

    def _answer(self, body: Body, authorization: str) -> Raw | Drop:
        if self.key and authorization != f"Bearer {self.key}":
            # Some real servers echo the key too.
            return error(401, f"Incorrect API key: {authorization}", code="invalid_api_key")
        try:
            answer = self.respond(body)
        except Exception as problem:
            self._script_error = problem
            return error(404, f"The script raised {problem!r}")
        if isinstance(answer, Raw | Drop):
            return answer
        completion = _completion(body, answer)
        self.prompt_tokens += completion["usage"]["prompt_tokens"]
        self.completion_tokens += completion["usage"]["completion_tokens"]
        return Raw(200, completion)
