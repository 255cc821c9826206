"""A SQLite file that threads and processes share, and whose commits survive a killed process."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rubric_opt.core.errors import InputError

_VERSION = 1
_BUSY_SECONDS = 60


class Database:
    """Opened on first use; with no path, it lives in memory."""

    def __init__(self, path: Path | None, schema: str) -> None:
        self._path = path
        self._schema = schema
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._process = os.getpid()

    @property
    def exists(self) -> bool:
        """Whether there is anything to read. Reading alone should create no file."""
        return self._connection is not None or (self._path is not None and self._path.exists())

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """The connection, for this thread alone; changes are committed on leaving."""
        with self._lock:
            if self._process != os.getpid():
                # A connection must not be used across a fork, as web servers' workers are made.
                self._process = os.getpid()
                self.close()
            try:
                self._connection = self._connection or self._open()
                with self._connection:
                    yield self._connection
            except sqlite3.Error as error:
                raise InputError(
                    f"{self._path} cannot be used ({error}); check the disk, or delete the file."
                ) from None

    def close(self) -> None:
        """Release the file; the next use opens it again."""
        with self._lock:
            if self._connection and self._path:
                self._connection.close()
                self._connection = None

    def _open(self) -> sqlite3.Connection:
        if self._path is None:
            return self._connect(":memory:")
        from filelock import FileLock

        self._path.parent.mkdir(parents=True, exist_ok=True)
        # SQLite does not wait for another process while it changes the journal mode.
        with FileLock(f"{self._path}.lock"):
            return self._connect(self._path)

    def _connect(self, path: Path | str) -> sqlite3.Connection:
        connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, check_same_thread=False)
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > _VERSION:
            connection.close()
            raise InputError(f"{path} was written by a newer rubric-opt; upgrade to use it.")
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        if not version:
            connection.executescript(
                f"BEGIN; {self._schema}; PRAGMA user_version = {_VERSION}; COMMIT"
            )
        return connection
