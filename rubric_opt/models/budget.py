"""Caps on calls and dollars, and the ledger that they are checked against."""

import operator
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from rubric_opt.core.endpoint import ROLES, Role
from rubric_opt.core.errors import BudgetError
from rubric_opt.core.usage import Usage
from rubric_opt.models.database import Database

PICODOLLARS = 10**12
"""In a dollar. Costs are whole numbers of these, so that sums and refunds are exact."""

_SCHEMA = """
CREATE TABLE spend (role PRIMARY KEY, calls, prompt_tokens, completion_tokens, cost, unpriced);
CREATE TABLE receipts (name TEXT PRIMARY KEY)
"""
_ADD = """
INSERT INTO spend VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (role) DO UPDATE SET
    calls = calls + ?2, prompt_tokens = prompt_tokens + ?3,
    completion_tokens = completion_tokens + ?4, cost = cost + ?5, unpriced = unpriced + ?6
"""


class Spend(NamedTuple):
    """An entry in the ledger."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: int = 0
    """In picodollars."""
    unpriced: int = 0
    """Calls whose cost is unknown."""

    @classmethod
    def of(cls, usage: Usage) -> Self:
        """The part of a usage that caps apply to."""
        return cls(calls=usage.calls, cost=round((usage.cost or 0) * PICODOLLARS))

    @classmethod
    def total(cls, parts: Iterable[Sequence[int]]) -> Self:
        """The sum of many."""
        return cls(*map(sum, zip(*parts, strict=True)))

    def plus(self, other: "Spend") -> "Spend":
        """The sum."""
        return Spend(*map(operator.add, self, other))

    def minus(self, other: "Spend") -> "Spend":
        """The difference."""
        return Spend(*map(operator.sub, self, other))

    def usage(self, cached_calls: int = 0) -> Usage:
        """The same, in dollars."""
        return Usage(
            calls=self.calls,
            cached_calls=cached_calls,
            prompt_tokens=self.prompt_tokens,
            completion_tokens=self.completion_tokens,
            cost=None if self.unpriced else self.cost / PICODOLLARS,
        )


class Budget:
    """Caps over every role and retry. With a ledger file, spend carries over to the next process.

    An attempt is charged at its worst case before it is sent, and corrected afterwards, so a
    process killed in between can only overstate what was spent.
    """

    def __init__(
        self,
        max_calls: int | None = None,
        max_cost: float | None = None,
        ledger: Path | None = None,
    ) -> None:
        self.max_calls = max_calls
        self.max_cost = max_cost
        self._ledger = Database(ledger, _SCHEMA)
        self._held = Spend()

    @property
    def capped(self) -> bool:
        """Whether there is any cap."""
        return self.max_calls is not None or self.max_cost is not None

    def spent(self) -> dict[Role, Spend]:
        """Spend so far, by role."""
        rows = []
        if self._ledger.exists:
            with self._ledger.transaction() as ledger:
                rows = ledger.execute("SELECT * FROM spend").fetchall()
        return dict.fromkeys(ROLES, Spend()) | {role: Spend(*sums) for role, *sums in rows}

    def admit(self, spend: Spend) -> None:
        """Raise BudgetError unless this much more fits under the caps."""
        if self.capped:
            self._check(spend, Spend.total(self.spent().values()))

    def _check(self, spend: Spend, spent: Spend) -> None:
        taken = spent.plus(self._held)
        if self.max_calls is not None and taken.calls + spend.calls > self.max_calls:
            raise BudgetError(
                f"The next step needs {spend.calls} calls, and {taken.calls} of the "
                f"{self.max_calls} allowed are spent or reserved; raise --max-calls."
            )
        cap = self.max_cost
        # Half a picodollar, because a cap such as 0.29 is not exact in binary.
        if cap is not None and taken.cost + spend.cost > cap * PICODOLLARS + 0.5:
            raise BudgetError(
                f"The next step could cost ${spend.cost / PICODOLLARS:.4f}, and "
                f"${taken.cost / PICODOLLARS:.4f} of the ${cap:g} allowed is spent or reserved; "
                "raise --max-cost."
            )

    def charge(self, spends: dict[Role, Spend]) -> None:
        """Admit and record in one step, which no other thread or process can come between."""
        with self._ledger.transaction() as ledger:
            ledger.execute("BEGIN IMMEDIATE")
            if self.capped:
                spent = Spend.total(row[1:] for row in ledger.execute("SELECT * FROM spend"))
                self._check(Spend.total(spends.values()), spent)
            ledger.executemany(_ADD, [(role, *spend) for role, spend in spends.items()])

    def correct(self, role: Role, change: Spend, receipt: str | None = None) -> None:
        """Record what has already happened; with a receipt, only the first time."""
        with self._ledger.transaction() as ledger:
            if receipt is None or _is_new(ledger, receipt):
                ledger.execute(_ADD, (role, *change))

    def add_receipt(self, receipt: str) -> None:
        """Note that something was charged."""
        with self._ledger.transaction() as ledger:
            _is_new(ledger, receipt)

    def has_receipt(self, receipt: str) -> bool:
        """Whether this receipt was added."""
        with self._ledger.transaction() as ledger:
            found = ledger.execute("SELECT 1 FROM receipts WHERE name = ?", (receipt,))
            return found.fetchone() is not None

    @contextmanager
    def holding(self, spend: Spend) -> Iterator[None]:
        """Keep this much of the caps from being spent."""
        with self._ledger.transaction():
            self._held = self._held.plus(spend)
        try:
            yield
        finally:
            with self._ledger.transaction():
                self._held = self._held.minus(spend)

    def close(self) -> None:
        """Release the ledger file."""
        self._ledger.close()


def _is_new(ledger: sqlite3.Connection, receipt: str) -> bool:
    return bool(ledger.execute("INSERT OR IGNORE INTO receipts VALUES (?)", (receipt,)).rowcount)
