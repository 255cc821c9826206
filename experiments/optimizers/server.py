"""The loopback server that every tool talks to, and that counts their tokens."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Self

import aiohttp
from aiohttp import web

from experiments.optimizers.formats import Body, kind_of
from experiments.optimizers.simulator import Simulator
from rubric_opt.core.endpoint import Endpoint
from rubric_opt.models.address import base_url, credentials

Backend = Callable[[str, Body], Awaitable[tuple[int, Body]]]
"""From a path under /v1 and a request to a status and a reply."""

_LATENCY_SECONDS = {"verdict": 0.2, "reason_match": 0.2, "reflection": 2.0}


def simulated(simulator: Simulator, *, latency: bool) -> Backend:
    """The simulated model."""

    async def answer(path: str, body: Body) -> tuple[int, Body]:
        if path == "embeddings":
            return 200, simulator.embed(body)
        if latency:
            await asyncio.sleep(_LATENCY_SECONDS[kind_of(body)])
        return 200, simulator.complete(body)

    return answer


def forwarded(endpoint: Endpoint, session: aiohttp.ClientSession) -> Backend:
    """A real server. Its key is added here, so no tool ever holds it."""
    url, headers = base_url(endpoint), credentials(endpoint)

    async def answer(path: str, body: Body) -> tuple[int, Body]:
        post = session.post(f"{url}/{path}", json=body, headers=headers, allow_redirects=False)
        async with post as response:
            if response.ok:
                return response.status, await response.json()
            return response.status, {"error": {"message": await response.text()}}

    return answer


class CountingServer:
    """Counts one run's calls and tokens, by kind. Embeddings are cheap, and left out of tokens."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._counts: Counter[str] = Counter()
        self.url = ""

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/v1/{path:chat/completions|embeddings}", self._answer)
        app.router.add_get("/v1/counts", self._report)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def _answer(self, request: web.Request) -> web.Response:
        path, body = request.match_info["path"], await request.json()
        self._counts["refused"] += 1  # Until answered, so that a backend's crash counts too.
        status, reply = await self._backend(path, body)
        if status == 200:
            kind = "embedding" if path == "embeddings" else kind_of(body)
            tokens = reply["usage"]["total_tokens"]
            self._counts.update({"refused": -1, f"{kind}_calls": 1, f"{kind}_tokens": tokens})
            self._counts["tokens"] += 0 if path == "embeddings" else tokens
        return web.json_response(reply, status=status)

    async def _report(self, _: web.Request) -> web.Response:
        return web.json_response(+self._counts)
