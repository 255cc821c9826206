"""One HTTP exchange with a server, and how long to wait for it."""

import asyncio
import contextlib
import dataclasses
import json
import math
import os
import ssl
import time
import urllib.request
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import aiohttp
import truststore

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
        secure = self.url.startswith("https")
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, ssl=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if secure else True
            ),
            headers=headers | {"Content-Type": "application/json"},
            proxy=_proxy(self.url),
            timeout=aiohttp.ClientTimeout(total=self._timeout, sock_connect=_CONNECT_SECONDS),
        )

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
            async with asyncio.timeout(None) as deadline:
                outcome = await self._post(request, dialect)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            return Failure("unreachable", quotable(str(error), request.endpoint))
        except TimeoutError:
            message = f"no reply in {loop.time() - started:.0f} s"
            return Failure("passing", message, maybe_billed=True)
        except aiohttp.ClientError as error:
            # Only the kind: some of these quote the proxy's URL, password included.
            message = f"the connection failed ({type(error).__name__})"
            return Failure("passing", message, maybe_billed=True)
        finally:
            watcher.cancel()
        if isinstance(outcome, Completion):
            took = loop.time() - started
            self._slowest[request.role] = max(took, self._slowest.get(request.role, 0))
        return outcome

    async def _post(self, request: Request, dialect: Dialect) -> Outcome:
        body = encode(request_body(request, dialect))
        # A redirect would take the user's text to a host that they did not name.
        async with self._session.post(
            f"{self.url}/chat/completions", data=body, allow_redirects=False
        ) as response:
            text = await response.text("utf-8", errors="replace")
        try:
            payload = json.loads(text)
        except ValueError:
            payload = text
        outcome = read_response(request, response.status, payload)
        if isinstance(outcome, Failure):
            return dataclasses.replace(outcome, retry_after=_retry_after(response.headers))
        return outcome

    async def close(self) -> None:
        """Close the connections."""
        await self._session.close()


def _proxy(url: str) -> str | None:
    # Looked up once; aiohttp's `trust_env` does it for each request, and adds .netrc passwords.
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
