"""Find the dialect that a server accepts, and remember it."""

import re
from dataclasses import dataclass

from rubric_opt.core.endpoint import Endpoint, Role
from rubric_opt.core.record import digest
from rubric_opt.models.address import base_url
from rubric_opt.models.cache import Cache
from rubric_opt.models.outcome import Completion, Failure, Outcome
from rubric_opt.models.request import Reply, Request
from rubric_opt.models.wire import PLAIN_TEXT, THINKING_ROOMS, Dialect

_ABOUT_FORMAT = re.compile(r"response.format|json|schema|grammar|structured|guided")
_LEAST_ROOM = 512


class Dialects:
    """The dialect that last worked for each endpoint and role; kept in the cache."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._known: dict[tuple[Endpoint, Role], Dialect] = {}
        self._format_works: set[tuple[Endpoint, Role]] = set()

    def of(self, request: Request) -> Dialect:
        """The dialect to try first."""
        speaker = request.endpoint, request.role
        if speaker not in self._known:
            stored = self._cache.get(_key(request))
            expected = Dialect.expected(request.endpoint)
            self._known[speaker] = Dialect(*stored) if stored else expected
        return self._known[speaker]

    def worked(self, request: Request, dialect: Dialect) -> None:
        """Learn from success only, so that one odd request cannot change the others."""
        speaker, known = (request.endpoint, request.role), self.of(request)
        if speaker in self._format_works:
            dialect = dialect._replace(output=known.output)
        elif request.response_format:
            self._format_works.add(speaker)
        if (joined := known.joined(dialect)) != known:
            self._known[speaker] = joined
            self._cache.put(_key(request), joined, replace=True)


def _key(request: Request) -> str:
    endpoint = request.endpoint
    return digest(["dialect", base_url(endpoint), endpoint.model_dump(), request.role])


@dataclass(slots=True)
class Negotiation:
    """One request's attempts, each in a dialect that answers the last complaint."""

    request: Request
    dialect: Dialect
    room_was_refused: bool = False

    def adapt(self, outcome: Outcome, *, guess: bool = False) -> bool:
        """Change the dialect if that could bring a better outcome, and say whether it did.

        With `guess`, a complaint that names no cause is blamed on the output format.
        """
        before = self.dialect
        if isinstance(outcome, Completion):
            if outcome.reply.finish == "length" and (outcome.thought or before.thinking_room):
                self._widen()
        elif outcome.kind == "too_long":
            self._narrow()
        elif outcome.kind == "bad":
            self._concede(outcome.message.lower(), guess)
        return self.dialect != before

    def _widen(self) -> None:
        if not (self.request.endpoint.max_tokens or self.room_was_refused):
            room = self.dialect.thinking_room
            wider = next((size for size in THINKING_ROOMS if size > room), room)
            self.dialect = self.dialect._replace(thinking_room=wider)

    def _narrow(self) -> None:
        # vLLM counts the room for the reply against the context window.
        if not self.request.endpoint.max_tokens:
            half = self.dialect.thinking_room // 2
            self.dialect = self.dialect._replace(thinking_room=half if half >= _LEAST_ROOM else 0)
            self.room_was_refused = True

    def _concede(self, complaint: str, guess: bool) -> None:
        dialect = self.dialect
        if "max_completion_tokens" in complaint and not dialect.max_completion_tokens:
            self.dialect = dialect._replace(max_completion_tokens=True)
        elif "temperature" in complaint and not dialect.no_temperature:
            self.dialect = dialect._replace(no_temperature=True)
        elif "seed" in complaint and self.request.sample and not dialect.no_seed:
            self.dialect = dialect._replace(no_seed=True)
        elif self.request.response_format and (guess or _ABOUT_FORMAT.search(complaint)):
            self.dialect = dialect._replace(output=min(dialect.output + 1, PLAIN_TEXT))


def own_problem(failure: Failure) -> Reply | None:
    """The reply that stands for a failure which is plainly this one request's."""
    if failure.kind == "too_long" or failure.kind == "refusal":
        return Reply(failure.message, failure.kind)
    return None
