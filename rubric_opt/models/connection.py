"""One HTTP exchange with a server, and how long to wait for it."""

import asyncio
import contextlib
import dataclasses
import json
import math
import os
import time
import urllib.request
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import aiohttp
import httpx2
import openai

from rubric_opt.core.endpoint import Endpoint, Role
from rubric_opt.core.errors import InputError, ModelUnavailableError
from rubric_opt.models.address import OPENAI_URL, base_url, credentials, quotable
from rubric_opt.models.outcome import Completion, Failure, Outcome, read_response
from rubric_opt.models.request import Request
from rubric_opt.models.wire import Dialect, encode, request_body

_CONNECT_SECONDS = 4
# An attempt has stalled when it has taken this long, and this many times the slowest reply.
_STALL_SECONDS = 15
_STALL_FACTOR = 10


def seconds_setting(variable: str, default: float) -> float:
    """A positive number of seconds from the environment."""
    with contextlib.suppress(ValueError):
        if 0 < (seconds := float(os.environ.get(variable) or default)) < math.inf:
            return seconds
    raise InputError(f"{variable} must be a positive number of seconds.")


class _Sdk(openai.AsyncOpenAI):
    """OpenAI's client, without the keys and headers that it would take from the environment."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._headers = {"Content-Type": "application/json", **headers}
        self.options: openai.RequestOptions = {"headers": {"Authorization": openai.omit, **headers}}
        proxy = _proxy(url)
        uses_tls = proxy or url.startswith("https")  # Certificates are slow to load.
        super().__init__(
            base_url=url,
            api_key="unused",
            max_retries=0,  # Each retry has to pass the budget first.
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAioHttpClient(
                follow_redirects=False,  # They would take the user's text to an unnamed host.
                trust_env=False,
                proxy=proxy,
                verify=httpx2.create_ssl_context() if uses_tls else False,
                limits=httpx2.Limits(max_connections=0, keepalive_expiry=15),
            ),
        )

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {"User-Agent": self.user_agent, **self._headers}


class Connection:
    """The pooled connections to one endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.url = base_url(endpoint)
        headers = credentials(endpoint)
        if self.url == OPENAI_URL and "Authorization" not in headers:
            raise ModelUnavailableError(
                f"{endpoint.model} needs a key: set OPENAI_API_KEY, or name your own server "
                "with --base-url."
            )
        self._timeout = seconds_setting("RUBRIC_OPT_TIMEOUT", 600)
        self._slowest: dict[Role, float] = {}
        self._sdk = _Sdk(self.url, headers)

    async def send(self, request: Request, dialect: Dialect, attempt: int) -> Outcome:
        """Make one attempt. Later attempts get longer before they count as stalled."""
        loop = asyncio.get_running_loop()
        started = loop.time()
        watcher: asyncio.TimerHandle

        def watch() -> None:
            nonlocal watcher
            slowest = self._slowest.get(request.role, math.inf)
            if loop.time() - started > max(_STALL_SECONDS, _STALL_FACTOR * slowest) * attempt:
                deadline.reschedule(0)
            else:
                watcher = loop.call_later(1, watch)

        watcher = loop.call_later(_STALL_SECONDS, watch)
        try:
            async with asyncio.timeout(self._timeout) as deadline:
                outcome = await self._post(request, dialect)
        except TimeoutError:
            message = f"no reply in {loop.time() - started:.0f} s"
            return Failure("passing", message, maybe_billed=True)
        except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError) as error:
            return _broken(error, request.endpoint)
        finally:
            watcher.cancel()
        if isinstance(outcome, Completion):
            took = loop.time() - started
            self._slowest[request.role] = max(took, self._slowest.get(request.role, 0))
        return outcome

    async def _post(self, request: Request, dialect: Dialect) -> Outcome:
        body = encode(request_body(request, dialect))
        try:
            # A ready body and a raw response spare the SDK's slow walk through its types.
            response = await self._sdk.post(
                "/chat/completions",
                content=body,
                cast_to=httpx2.Response,
                options=self._sdk.options,
            )
        except openai.APIStatusError as error:
            response = error.response
        try:
            payload = json.loads(response.text)
        except (ValueError, RecursionError):
            payload = response.text
        outcome = read_response(request, response.status_code, payload)
        if isinstance(outcome, Failure):
            return dataclasses.replace(outcome, retry_after=_retry_after(response.headers))
        return outcome

    async def close(self) -> None:
        """Close the connections."""
        await self._sdk.close()


def _broken(error: BaseException, endpoint: Endpoint) -> Failure:
    """The SDK reports all of these alike; the cause tells whether anything was sent."""
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return Failure("unreachable", quotable(str(error), endpoint))
    # Only the kind: some of these quote the proxy's URL, password included.
    return Failure("passing", f"the connection failed ({type(error).__name__})", maybe_billed=True)


def _proxy(url: str) -> str | None:
    # `trust_env` would send even a loopback server's requests through the proxy.
    parts = urlsplit(url)
    if parts.hostname in ("localhost", "127.0.0.1", "::1"):
        return None
    bypassed = urllib.request.proxy_bypass(parts.netloc)
    return None if bypassed else urllib.request.getproxies().get(parts.scheme)


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("Retry-After", "0")
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    with contextlib.suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0.0
