"""Replies on disk, so that nothing is paid for twice."""

import json
from pathlib import Path
from typing import Any

from rubric_opt.core.record import digest
from rubric_opt.models.address import base_url
from rubric_opt.models.database import Database
from rubric_opt.models.request import Reply, Request

_SCHEMA = "CREATE TABLE entries (key TEXT PRIMARY KEY, value TEXT NOT NULL)"


def request_key(request: Request) -> str:
    """Everything that can change a reply, and nothing else."""
    endpoint = request.endpoint
    embedded = endpoint.embedded
    return digest(
        [
            None if embedded else base_url(endpoint),
            endpoint.model,
            float(endpoint.temperature),
            endpoint.reasoning_effort,
            endpoint.max_tokens,
            request.max_tokens,
            request.sample,
            request.system,
            request.user,
            # As text, because the order of a schema's fields is the order of the answer's.
            json.dumps(dict(request.response_format or {})),
            request.reply_start,
            request.choices,
        ]
    )[:32]


class Cache:
    """JSON values by key. With no folder it keeps nothing; when `fresh`, it only writes."""

    def __init__(self, folder: Path | None, *, fresh: bool) -> None:
        self._database = Database(folder / "replies.db", _SCHEMA) if folder else None
        self._fresh = fresh

    def get(self, key: str) -> Any:
        """The stored value, or None."""
        if self._fresh or not (self._database and self._database.exists):
            return None
        with self._database.transaction() as database:
            row = database.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def put(self, key: str, value: object, *, replace: bool = False) -> None:
        """Store a value. The first one stays unless replaced, so that replays stay the same."""
        if self._database:
            insert = f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO entries VALUES (?, ?)"
            with self._database.transaction() as database:
                database.execute(insert, (key, json.dumps(value)))

    def reply(self, key: str) -> Reply | None:
        """The stored reply to the request with this key."""
        if stored := self.get(key):
            text, finish, probabilities, *tokens = stored
            return Reply(text, finish, tuple(probabilities), *tokens)
        return None

    def keep(self, key: str, reply: Reply) -> None:
        """Store a reply, unless it tells of the server's set-up, which the user may then fix."""
        if reply.finish not in ("too_long", "rejected"):
            tokens = reply.prompt_tokens, reply.completion_tokens
            self.put(key, [reply.text, reply.finish, reply.probabilities, *tokens])

    def close(self) -> None:
        """Release the file."""
        if self._database:
            self._database.close()
