"""The rows that serving writes. Both kinds can be sampled and rated on their own.

A **decision** is one line of the gate's JSONL log:

    format      1
    id          the caller's, else a random one
    time        ISO 8601, UTC
    decision    served (at the first attempt), revised (served at a later one) or dropped
    attempts    how many outputs were judged
    rejected    the texts of the earlier attempts, oldest first
    verdicts    for the last attempt, by criterion: pass, score, reason, error, version, identity
                and signed
    ...         the judged fields of the last attempt, and the caller's metadata, such as `new`

A **verdict row** is one line of `judge --out`, for one item and one criterion:

    id, criterion, pass, score, reason, error, version, identity, signed
    tier        what decided: check, screen, judge, strong or panel
    format      1
    grade       on a graded scale only
    votes       from a panel only: each member's model, pass, score and reason
    best        with --best-of only
    ...         the judged fields, `group`, and the columns named by --by and --best-of

`pass` and `score` are null on an error. `version` is null for a rubric that was never released,
and `signed` says whether exactly the signed judge answered. A field or column that has the name
of one of these keys is stored as `source_NAME`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from rubric_opt.core.verdict import Verdict

FORMAT = 1
Outcome = Literal["served", "revised", "dropped"]

DECISION_KEYS = ("format", "id", "time", "decision", "attempts", "rejected", "verdicts")
VERDICT_KEYS = ("pass", "score", "reason", "error", "version", "identity", "signed")
VERDICT_ROW_KEYS = ("id", "criterion", *VERDICT_KEYS, "tier", "format", "grade", "votes", "best")


@dataclass(frozen=True, slots=True)
class Origin:
    """Which judge gave a verdict. A check is no judge, and has the empty origin."""

    version: int | None = None
    identity: str | None = None
    signed: bool = False


def verdict_record(verdict: Verdict, origin: Origin) -> dict[str, object]:
    """A verdict and the judge that gave it."""
    said = verdict.passed, verdict.score, verdict.reason, verdict.error
    by = origin.version, origin.identity, origin.signed
    return dict(zip(VERDICT_KEYS, said + by, strict=True))


def stored_name(name: str, taken: Collection[str]) -> str:
    """The key for one of the user's columns, beside keys that are taken."""
    return f"source_{name}" if name in taken else name
