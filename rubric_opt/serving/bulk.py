"""Judging every item of a file, in order, in constant memory."""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from more_itertools import chunked

from rubric_opt.core.criterion import HIDDEN_FIELDS
from rubric_opt.models.client import Client
from rubric_opt.serving.inputs import Entries, Entry
from rubric_opt.serving.records import FORMAT, VERDICT_ROW_KEYS, stored_name, verdict_record
from rubric_opt.serving.results import write_rows
from rubric_opt.serving.steps import Steps, run_each
from rubric_opt.serving.summary import BestOf, Totals
from rubric_opt.serving.tiers import Ruling, Tiers

# A copy of the source's labels would pass for ratings of these verdicts.
_TAKEN = frozenset({*VERDICT_ROW_KEYS, *HIDDEN_FIELDS, "model_labelled"})


def row_key(name: str) -> str:
    """Where a verdict row holds this field or column of the source."""
    return stored_name(name, _TAKEN)


class Bulk:
    """One pass over the entries. Rows wait in a temporary file until they are written."""

    def __init__(
        self, entries: Entries, tiers: Sequence[Tiers], by: str | None, best_of: str | None
    ) -> None:
        self.entries, self.tiers = entries, tiers
        self.totals = [Totals(each) for each in tiers]
        self.best = BestOf()
        self.done = 0
        self._by, self._best_of = by, best_of

    def __enter__(self) -> Self:
        self._spool = tempfile.TemporaryFile("w+", encoding="ascii")
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def steps(self) -> Iterator[Steps[tuple[Entry, Ruling]]]:
        """The work for each item and criterion."""
        for entry in self.entries:
            for tiers, fields in zip(self.tiers, entry.fields, strict=True):
                yield _tagged(entry, tiers.rule(fields, high_risk=entry.high_risk))

    def judge(self, client: Client, on_item: Callable[[], None]) -> None:
        """Rule on every item. After a failure, the rows so far can still be written."""
        waves = max(tiers.waves for tiers in self.tiers)
        with closing(run_each(client, self.steps(), waves)) as results:
            for group in chunked(results, len(self.tiers)):
                self._keep(group[0][0], [ruling for _, ruling in group])
                on_item()

    def rows(self) -> Iterator[dict[str, Any]]:
        """The verdict rows so far."""
        self._spool.seek(0)
        winners = {best.position for best in self.best.winners.values()}
        for number, row in enumerate(map(json.loads, self._spool)):
            yield row | {"best": number // len(self.tiers) in winners} if self._best_of else row

    def write(self, path: Path) -> None:
        """Write the rows so far."""
        tasks = [tiers.judge.spec.task for tiers in self.tiers]
        used = {
            "grade": any(task.scale for task in tasks),
            "votes": any(tiers.voters for tiers in self.tiers),
            "best": self._best_of,
        }
        ours = [key for key in VERDICT_ROW_KEYS if used.get(key, True)]
        theirs = [*(name for task in tasks for name in task.fields), *self.entries.columns]
        write_rows(path, [*ours, *dict.fromkeys(map(row_key, theirs))], self.rows())

    def _keep(self, entry: Entry, rulings: Sequence[Ruling]) -> None:
        segment = entry.columns.get(self._by, "") if self._by else None
        for index, ruling in enumerate(rulings):
            self.totals[index].add(ruling, segment)
            row = _row(entry.id, ruling, self.tiers[index])
            theirs = entry.columns | entry.fields[index]
            row |= {row_key(name): text for name, text in theirs.items()}
            self._spool.write(f"{json.dumps(row)}\n")
        if self._best_of:
            group = entry.columns.get(self._best_of, "")
            self.best.offer(group, entry.id, self.done, [ruling.verdict for ruling in rulings])
        self.done += 1


def _tagged(entry: Entry, steps: Steps[Ruling]) -> Steps[tuple[Entry, Ruling]]:
    return entry, (yield from steps)


def _row(item_id: str, ruling: Ruling, tiers: Tiers) -> dict[str, object]:
    spec, score = tiers.judge.spec, ruling.verdict.score
    row = {"id": item_id, "criterion": spec.criterion}
    more: dict[str, object] = {"tier": ruling.tier, "format": FORMAT}
    if scale := spec.task.scale:
        more["grade"] = None if score is None else round(scale.to_grade(score), 2)
    if tiers.voters:
        more["votes"] = [
            {
                "model": program.spec.endpoint.model,
                "pass": vote.passed,
                "score": vote.score,
                "reason": vote.error or vote.reason,
            }
            for (program, _), vote in zip(tiers.voters.seats, ruling.votes, strict=False)
        ]
    return row | verdict_record(ruling.verdict, ruling.origin) | more
