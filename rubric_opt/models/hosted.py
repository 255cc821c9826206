"""Calls to OpenAI-compatible servers: retries, and telling an outage from one bad request."""

import asyncio
import dataclasses
import time
from collections.abc import Callable

import tenacity

from rubric_opt.core.endpoint import Endpoint
from rubric_opt.core.errors import BudgetError, ModelUnavailableError
from rubric_opt.models.address import key_variable
from rubric_opt.models.budget import Spend
from rubric_opt.models.connection import Connection, seconds_setting
from rubric_opt.models.meter import Meter
from rubric_opt.models.negotiation import Negotiation, own_problem
from rubric_opt.models.outcome import Completion, Failure, Outcome
from rubric_opt.models.request import Reply, Request
from rubric_opt.models.throttle import Throttle
from rubric_opt.models.wire import Dialect

_TRANSIENT = ("unreachable", "passing", "throttled")
_LEAST_ATTEMPTS = 10
_FIRST_CONTACT_SECONDS = 2
# Rate limits are per minute, so they get longer than other failures.
_RATE_LIMIT_PATIENCE = 4
_BACKOFF = tenacity.wait_random_exponential(multiplier=0.1, max=8)
_FIRST_CONTACT_BACKOFF = tenacity.wait_random_exponential(multiplier=0.1, max=0.8)
_POLL_SECONDS = 0.02


class Server:
    """What is known of one endpoint's health."""

    def __init__(self, endpoint: Endpoint, concurrency: int) -> None:
        self.patience = seconds_setting("RUBRIC_OPT_OUTAGE_SECONDS", 30)
        self.connection = Connection(endpoint)
        self.throttle = Throttle(concurrency)
        self.in_flight = 0
        self.last_answered: Request | None = None
        self.answered_at = 0.0
        self.probing = asyncio.Lock()

    def pause(self, state: tenacity.RetryCallState) -> float:
        """Seconds until the next attempt."""
        failure = _failure(state)
        known = self.last_answered or failure.kind == "throttled"
        return failure.retry_after + (_BACKOFF if known else _FIRST_CONTACT_BACKOFF)(state)

    def gives_up(self, state: tenacity.RetryCallState) -> bool:
        """Whether a request has failed for long enough."""
        failure, waited = _failure(state), state.seconds_since_start or 0
        if failure.kind == "throttled" or failure.retry_after:
            quiet = min(waited, time.monotonic() - self.answered_at)
            return quiet + failure.retry_after > _RATE_LIMIT_PATIENCE * self.patience
        if self.last_answered:
            # Time spent waiting for a reply that stalled is no proof of a lasting outage.
            return state.idle_for > self.patience or (
                waited > self.patience and state.attempt_number >= _LEAST_ATTEMPTS
            )
        if failure.kind == "unreachable":
            return waited > _FIRST_CONTACT_SECONDS
        stalls = waited - state.idle_for > self.patience and state.attempt_number > 1
        return stalls or state.attempt_number >= _LEAST_ATTEMPTS


def _failure(state: tenacity.RetryCallState) -> Failure:
    assert state.outcome
    failure: Failure = state.outcome.result()
    return failure


def _is_transient(outcome: Outcome) -> bool:
    return isinstance(outcome, Failure) and outcome.kind in _TRANSIENT


class Hosted:
    """Answers requests over HTTP. Its methods run on one event loop."""

    def __init__(self, meter: Meter, concurrency: int) -> None:
        self._meter = meter
        self._concurrency = concurrency
        self._slots = asyncio.Semaphore(concurrency)
        self._servers: dict[Endpoint, Server] = {}

    async def answer(self, request: Request, check: Callable[[], None]) -> Reply:
        """The reply, once a slot is free and `check` has not called the request off."""
        # The slot is kept between retries, so that an outage is met by few requests, not by all.
        async with self._slots:
            check()
            if request.endpoint not in self._servers:
                self._servers[request.endpoint] = Server(request.endpoint, self._concurrency)
            server = self._servers[request.endpoint]
            outcome = await self._negotiate(server, request)
            if isinstance(outcome, Completion):
                return outcome.reply
            return own_problem(outcome) or await self._rejection(server, request, outcome)

    async def close(self) -> None:
        """Close every connection."""
        for server in self._servers.values():
            await server.connection.close()

    async def _negotiate(self, server: Server, request: Request) -> Outcome:
        dialects = self._meter.dialects
        negotiation = Negotiation(request, dialects.of(request))
        guess = not server.last_answered
        while True:
            outcome = await self._persist(server, request, negotiation.dialect)
            if not negotiation.adapt(outcome, guess=guess):
                break
        if isinstance(outcome, Completion) and outcome.reply.finish == "stop":
            dialects.worked(request, negotiation.dialect)
        return outcome

    async def _persist(self, server: Server, request: Request, dialect: Dialect) -> Outcome:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(_is_transient),
            wait=server.pause,
            stop=server.gives_up,
            retry_error_callback=_failure,
        )

        async def attempt() -> Outcome:
            number = retrying.statistics["attempt_number"]
            return await self._attempt(server, request, dialect, number)

        outcome: Outcome = await retrying(attempt)
        return outcome

    async def _attempt(
        self, server: Server, request: Request, dialect: Dialect, number: int
    ) -> Outcome:
        worst = self._meter.prices.worst_case(request, dialect)
        async with server.throttle.slot():
            await self._charge(request, worst)
            sent_at = time.monotonic()
            server.in_flight += 1
            try:
                outcome = await server.connection.send(request, dialect, number)
            finally:
                server.in_flight -= 1
        spend = self._meter.prices.of_outcome(request, outcome, worst)
        self._meter.budget.correct(request.role, spend.minus(worst))
        if isinstance(outcome, Completion):
            server.last_answered, server.answered_at = request, time.monotonic()
            server.throttle.recover()
        elif outcome.kind in _TRANSIENT:
            server.throttle.lower(sent_at, rate_limited=outcome.kind == "throttled")
        return outcome

    async def _charge(self, request: Request, worst: Spend) -> None:
        while True:
            try:
                return self._meter.budget.charge({request.role: worst})
            except BudgetError:
                # Calls in flight will cost less than they were charged, and are not to be lost.
                if not any(server.in_flight for server in self._servers.values()):
                    raise
            await asyncio.sleep(_POLL_SECONDS)

    async def _rejection(self, server: Server, request: Request, failure: Failure) -> Reply:
        """Blame the request only if it fails while the server is seen to answer others."""
        # Firewalls answer 403, and small servers 500, to some texts and not to others.
        suspect = failure.kind == "bad" or failure.status in (403, 500)
        if suspect and await self._answers_others(server, request):
            if failure.kind == "bad":
                return Reply(failure.message, "rejected")
            # The server may have come back just now.
            again = await self._attempt(server, request, self._meter.dialects.of(request), 1)
            if isinstance(again, Completion):
                return again.reply
            if again.status == failure.status:
                return Reply(failure.message, "rejected")
        raise ModelUnavailableError(_explain(request.endpoint, server.connection.url, failure))

    async def _answers_others(self, server: Server, rejected: Request) -> bool:
        """Whether a reply arrives from now on: to a request in flight, or else to a probe."""
        since = time.monotonic()
        async with server.probing:
            while server.in_flight and server.answered_at < since:
                await asyncio.sleep(_POLL_SECONDS)
            if server.answered_at < since:
                probe = server.last_answered or dataclasses.replace(rejected, user="Hello.")
                await self._persist(server, probe, self._meter.dialects.of(probe))
        return server.answered_at >= since


def _explain(endpoint: Endpoint, url: str, failure: Failure) -> str:
    resume = "run the same command again to continue"
    problem, remedy = {
        "key": ("refused the key", f"check {key_variable(endpoint)}"),
        "quota": ("has no quota left", f"add credit and {resume}"),
        "missing": ("was not found", "check the model's name, and the base URL (most end in /v1)"),
        "bad": ("rejects every request", "check the model and its settings"),
        "throttled": ("is rate limited", f"wait, or lower --concurrency, and {resume}"),
    }.get(failure.kind, ("is not answering", f"when it is up, {resume}"))
    return f"{endpoint.model} at {url} {problem} ({failure.message}); {remedy}."
