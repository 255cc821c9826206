"""What the gate decided, and its log."""

import logging
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rubric_opt.core.errors import InputError
from rubric_opt.core.verdict import Verdict
from rubric_opt.data.cells import as_json, as_word
from rubric_opt.serving.records import (
    DECISION_KEYS,
    FORMAT,
    Origin,
    Outcome,
    stored_name,
    verdict_record,
)

logger = logging.getLogger("rubric_opt")


@dataclass(frozen=True)
class Feedback:
    """What the critic tells the generator. As a string, it is ready to go in a prompt."""

    output: Any
    """The attempt that failed."""
    reasons: Mapping[str, str]
    """By criterion."""

    def __str__(self) -> str:
        return "\n".join(f"- {reason}" for reason in dict.fromkeys(self.reasons.values()))


@dataclass(frozen=True)
class Decision:
    """The gate's answer. It is true only when the output may be served."""

    outcome: Outcome
    output: Any
    """What to serve; None when it was dropped."""
    attempts: int
    rejected: tuple[str, ...]
    """The texts of the earlier attempts, oldest first."""
    fields: Mapping[str, str]
    """The last attempt, as the judges read it."""
    verdicts: Mapping[str, Verdict]
    """On the last attempt, by criterion."""
    origins: Mapping[str, Origin]
    reasons: Mapping[str, str]
    """Why it was dropped: the reason or error of each must-have criterion that did not pass."""

    def __bool__(self) -> bool:
        return self.outcome != "dropped"


class DecisionLog:
    """Appends whole lines, which threads and processes can do at once. It may be rotated."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path).resolve()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._append(b"")
        except OSError as error:
            raise InputError(f"Cannot write the log {path}: {error.strerror}.") from error

    def add(self, decision: Decision, metadata: Mapping[str, object]) -> None:
        """Record a decision. A full disk is reported, and does not stop the serving."""
        row: dict[str, object] = {
            "format": FORMAT,
            "id": as_word(metadata.get("id")) or uuid.uuid4().hex,
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "decision": decision.outcome,
            "attempts": decision.attempts,
            "rejected": decision.rejected,
            "verdicts": {
                name: verdict_record(verdict, decision.origins[name])
                for name, verdict in decision.verdicts.items()
            },
        }
        row |= {stored_name(name, DECISION_KEYS): text for name, text in decision.fields.items()}
        row |= {stored_name(name, row): value for name, value in metadata.items() if name != "id"}
        try:
            self._append(f"{as_json(row)}\n".encode())
        except OSError as error:
            logger.error("A decision was not logged to %s: %s.", self._path, error.strerror)

    def _append(self, line: bytes) -> None:
        with self._path.open("ab") as file:
            file.write(line)
