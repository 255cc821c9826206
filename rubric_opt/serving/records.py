"""The rows that serving writes. Both kinds can be sampled and rated on their own.

A **decision** is one line of the gate's JSONL log:

    format      1
    id          the caller's, else a random one
    time        ISO 8601, UTC
    decision    served (at the first attempt), revised (served at a later one) or dropped
    attempts    how many outputs were judged
    verdicts    for the last attempt, by criterion: pass, score, reason, error, version, identity
    ...         the judged fields of the last attempt, and the caller's metadata, such as `new`

A **verdict row** is one line of `judge --out`, for one item and one criterion:

    format      1
    id, criterion
    pass, score, reason, error, version, identity
    signed      whether the judge is exactly the one that was signed off
    tier        what decided: check, screen, judge, strong or panel
    grade       on a graded scale only
    ...         the judged fields, and the columns named by --by and --best-of

`pass` and `score` are null on an error; `version` is null for a rubric that was never released.
"""

from typing import Literal

from rubric_opt.core.verdict import Verdict

FORMAT = 1
Outcome = Literal["served", "revised", "dropped"]

DECISION_KEYS = ("format", "id", "time", "decision", "attempts", "verdicts")
VERDICT_KEYS = ("pass", "score", "reason", "error", "version", "identity")
VERDICT_ROW_KEYS = ("format", "id", "criterion", *VERDICT_KEYS, "signed", "tier", "grade")


def verdict_record(verdict: Verdict, version: int | None, identity: str) -> dict[str, object]:
    """A verdict and the judge that gave it."""
    values = verdict.passed, verdict.score, verdict.reason, verdict.error, version, identity
    return dict(zip(VERDICT_KEYS, values, strict=True))
