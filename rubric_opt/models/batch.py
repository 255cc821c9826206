"""Batch mode: requests leave as files in OpenAI's Batch format, and results come back as files."""

import shutil
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NoReturn

from rubric_opt.core.endpoint import Role
from rubric_opt.core.errors import BatchPendingError, ModelUnavailableError
from rubric_opt.models.address import base_url
from rubric_opt.models.batch_folder import BatchFolder, Place, line_id, results_of
from rubric_opt.models.budget import Spend
from rubric_opt.models.meter import Meter
from rubric_opt.models.negotiation import Negotiation, own_problem
from rubric_opt.models.outcome import Completion, Failure, Outcome, read_response
from rubric_opt.models.request import Reply, Request
from rubric_opt.models.wire import Dialect, encode, request_body

# OpenAI's limits on one file, which must also hold only one model.
_MOST_LINES = 50_000
_MOST_BYTES = 200_000_000


@dataclass
class _Draft:
    """A requests file that has no number yet."""

    content: IO[bytes] = field(default_factory=tempfile.TemporaryFile)
    lines: int = 0


class BatchWave:
    """Answers what it can from results files, and collects the rest for the next files."""

    def __init__(self, folder: BatchFolder, meter: Meter) -> None:
        self._folder = folder
        self._refreshed = False
        self._meter = meter
        self._receipts = folder.path.resolve()
        self._drafts: dict[tuple[str, str], list[_Draft]] = defaultdict(list)
        self._worst: dict[Role, Spend] = defaultdict(Spend)
        self._pending: set[str] = set()
        self._awaited: set[Path] = set()
        self._last_failure = ""

    @property
    def pending(self) -> bool:
        """Whether some request has no result yet."""
        return bool(self._pending)

    def answer(self, key: str, request: Request) -> Reply | None:
        """The reply from the results files, or None after noting the request as pending."""
        if not self._refreshed:
            self._folder.refresh()
            self._refreshed = True
        if key in self._pending:
            return None
        negotiation = Negotiation(request, self._meter.dialects.of(request))
        rejected_in = set()
        for place in self._folder.results.get(key, ()):
            negotiation.dialect, outcome = self._read(key, request, place)
            if negotiation.adapt(outcome):
                continue
            if isinstance(outcome, Completion):
                if outcome.reply.finish == "stop":
                    self._meter.dialects.worked(request, negotiation.dialect)
                return outcome.reply
            if reply := own_problem(outcome):
                return reply
            self._last_failure = outcome.message
            if outcome.kind == "bad":
                rejected_in.add(place.file)
                if len(rejected_in) > 1:
                    return self._rejection(outcome, place.file)
        self._postpone(key, request, negotiation.dialect)
        return None

    def suspend(self) -> NoReturn:
        """Write the pending requests, within the budget, and say what is awaited."""
        if self._drafts:
            self._publish()
        files = sorted(self._awaited)
        failed = f" Some lines failed ({self._last_failure})." if self._last_failure else ""
        raise BatchPendingError(
            f"Waiting for {len(self._pending)} batch results: run "
            f"{', '.join(map(str, files))}, save the output as "
            f"{', '.join(results_of(file).name for file in files)} in the same folder, "
            f"and run this command again.{failed}"
        )

    def close(self) -> None:
        """Drop the drafts."""
        for drafts in self._drafts.values():
            for draft in drafts:
                draft.content.close()

    def _read(self, key: str, request: Request, place: Place) -> tuple[Dialect, Outcome]:
        dialect, status, body = place.read()
        outcome = read_response(request, status, body)
        prices, budget = self._meter.prices, self._meter.budget
        worst = prices.worst_case(request, dialect)
        spend = prices.of_outcome(request, outcome, worst)
        receipt = str(self._receipts / place.file.name)
        if budget.has_receipt(receipt):
            spend = spend.minus(worst)
        budget.correct(request.role, spend, f"{receipt} {key}")
        return dialect, outcome

    def _rejection(self, failure: Failure, file: Path) -> Reply:
        if not self._folder.has_replies:
            raise ModelUnavailableError(
                f"The batch service rejects every request ({failure.message}); fix the cause, "
                f"delete {file} and run its requests again."
            )
        return Reply(failure.message, "rejected")

    def _postpone(self, key: str, request: Request, dialect: Dialect) -> None:
        self._pending.add(key)
        if key in self._folder.awaited:
            self._awaited.add(self._folder.awaited[key])
        else:
            self._draft(key, request, dialect)

    def _draft(self, key: str, request: Request, dialect: Dialect) -> None:
        line = encode(
            {
                "custom_id": line_id(key, dialect),
                "method": "POST",
                "url": "/v1/chat/completions",
                "body": request_body(request, dialect),
            }
        )
        drafts = self._drafts[base_url(request.endpoint), request.endpoint.name]
        if (
            not drafts
            or drafts[-1].lines == _MOST_LINES
            or drafts[-1].content.tell() + len(line) >= _MOST_BYTES
        ):
            drafts.append(_Draft())
        drafts[-1].content.write(line + b"\n")
        drafts[-1].lines += 1
        worst = self._meter.prices.worst_case(request, dialect)
        self._worst[request.role] = self._worst[request.role].plus(worst)

    def _publish(self) -> None:
        from filelock import FileLock

        folder, budget = self._folder, self._meter.budget
        folder.path.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.path / ".lock"):
            budget.charge(self._worst)
            last = max((number for number, _ in folder.files()), default=0)
            drafts = (draft for drafts in self._drafts.values() for draft in drafts)
            for number, draft in enumerate(drafts, last + 1):
                file = folder.path / f"{number:03}.requests.jsonl"
                # The receipt tells whoever reads the results that their worst case is paid.
                budget.add_receipt(str(self._receipts / results_of(file).name))
                partial = file.with_suffix(".partial")
                draft.content.seek(0)
                with partial.open("wb") as out:
                    shutil.copyfileobj(draft.content, out)
                partial.replace(file)
                self._awaited.add(file)
