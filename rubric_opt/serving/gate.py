"""The gate, which serves an output only if it passes, and the critic, which asks for another."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from rubric_opt.core.errors import InputError, RubricOptError
from rubric_opt.models.client import Client
from rubric_opt.releases.workspace import Workspace
from rubric_opt.serving.attempt import Attempt
from rubric_opt.serving.checks import Checks
from rubric_opt.serving.decisions import Decision, DecisionLog, Feedback
from rubric_opt.serving.judge import judged_fields, refuse_unknown
from rubric_opt.serving.live import LiveJudge
from rubric_opt.serving.steps import run, run_async

Generate = Callable[[Feedback | None], Any]
Metadata = Mapping[str, object] | None


class Gate:
    """Every one of `criteria` must pass, and any error closes the gate.

    `advisory` criteria are judged on the last attempt and logged, but never block. One gate is
    safe to share between threads and tasks, and follows promotions and rollbacks as it runs.
    """

    def __init__(
        self,
        criteria: str | Sequence[str],
        *,
        advisory: str | Sequence[str] = (),
        checks: Checks | None = None,
        retries: int = 3,
        log: str | Path | None = None,
        draft: bool = False,
        workspace: str | Path = ".",
        **models: Any,
    ) -> None:
        self._required = _names(criteria)
        self._advisory = [name for name in _names(advisory) if name not in self._required]
        if not self._required:
            raise InputError("A gate needs at least one criterion that outputs must pass.")
        if retries < 0:
            raise InputError("retries cannot be negative; 0 judges one attempt only.")
        self._judges = {
            name: LiveJudge(Workspace(workspace), name, models, draft=draft)
            for name in [*self._required, *self._advisory]
        }
        self._checks = checks or Checks()
        self._checks.require_output(self._field_names())
        self._retries = retries
        self._log = DecisionLog(log) if log else None
        first = self._judges[self._required[0]].last.judge
        self._client = Client(concurrency=first.options.concurrency)

    def check(self, /, *, metadata: Metadata = None, **fields: object) -> Decision:
        """Decide on an output that is already written. `metadata` goes to the log."""
        attempt = self._attempt(fields, 1)
        self._judge(attempt, self._required)
        return self._finish(attempt, metadata)

    async def acheck(self, /, *, metadata: Metadata = None, **fields: object) -> Decision:
        """`check`, without blocking the event loop."""
        attempt = self._attempt(fields, 1)
        await self._judge_async(attempt, self._required)
        return await self._finish_async(attempt, metadata)

    def run(
        self, generate: Generate, /, *, metadata: Metadata = None, **fields: object
    ) -> Decision:
        """Call `generate(None)` for an output, then `generate(feedback)` after each fail.

        `fields` are the judged fields other than `output`.
        """
        attempt = self._before_generating(fields)
        while self._goes_on(attempt):
            attempt = self._next(attempt, fields, generate(attempt.feedback(self._required)))
            self._judge(attempt, self._required)
        return self._finish(attempt, metadata)

    async def arun(
        self, generate: Generate, /, *, metadata: Metadata = None, **fields: object
    ) -> Decision:
        """`run`, without blocking the event loop. `generate` may be async."""
        attempt = self._before_generating(fields)
        while self._goes_on(attempt):
            output = generate(attempt.feedback(self._required))
            output = await output if inspect.isawaitable(output) else output
            attempt = self._next(attempt, fields, output)
            await self._judge_async(attempt, self._required)
        return await self._finish_async(attempt, metadata)

    def close(self) -> None:
        """Release connections; a later call opens them again."""
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _field_names(self) -> list[str]:
        tasks = (live.last.judge.spec.task for live in self._judges.values())
        return list(dict.fromkeys(name for task in tasks for name in task.fields))

    def _before_generating(self, fields: Mapping[str, object]) -> Attempt:
        """An attempt numbered 0, so that wrong fields are refused before anything is generated."""
        if "output" in fields:
            raise InputError("`generate` writes the output; to judge one of your own, use check.")
        return self._attempt({**fields, "output": ""}, 0)

    def _next(self, last: Attempt, fields: Mapping[str, object], output: object) -> Attempt:
        if inspect.isawaitable(output) or isinstance(output, Iterator | AsyncIterator):
            raise InputError("`generate` must return the whole output; if it is async, use arun.")
        attempt = self._attempt({**fields, "output": output}, last.number + 1)
        if last.number:
            attempt.rejected = (*last.rejected, last.fields["output"])
        return attempt

    def _goes_on(self, attempt: Attempt) -> bool:
        # An error gives the generator nothing to mend, and an outage would only be met again.
        mendable = attempt.feedback(self._required) is not None
        return attempt.number == 0 or (mendable and attempt.number <= self._retries)

    def _attempt(self, given: Mapping[str, object], number: int) -> Attempt:
        attempt = Attempt(number, given.get("output"))
        for name, live in self._judges.items():
            try:
                attempt.judges[name] = live.now()
            except (RubricOptError, OSError) as error:
                attempt.record_error([name], error)
        names = self._field_names()
        refuse_unknown(given, names)
        attempt.fields = judged_fields(given, names)
        if number and "output" in names and given["output"] is None:
            # Judged as empty text it might pass, and the caller would be told to serve None.
            attempt.judges.clear()
            attempt.record_error(self._required, InputError("The output is None."))
        elif number and (stopped := self._checks.stop(attempt.fields)):
            attempt.judges.clear()
            attempt.verdicts = dict.fromkeys(self._required, stopped[1]) | attempt.verdicts
        return attempt

    def _judge(self, attempt: Attempt, names: Sequence[str]) -> None:
        try:
            run(self._client, attempt.judging(names))
        except RubricOptError as error:
            attempt.record_error(names, error)

    async def _judge_async(self, attempt: Attempt, names: Sequence[str]) -> None:
        try:
            await run_async(self._client, attempt.judging(names))
        except RubricOptError as error:
            attempt.record_error(names, error)

    def _finish(self, attempt: Attempt, metadata: Metadata) -> Decision:
        # A wave of their own, so that an outage of theirs cannot close the gate.
        self._judge(attempt, self._advisory)
        return self._decide(attempt, metadata)

    async def _finish_async(self, attempt: Attempt, metadata: Metadata) -> Decision:
        await self._judge_async(attempt, self._advisory)
        return self._decide(attempt, metadata)

    def _decide(self, attempt: Attempt, metadata: Metadata) -> Decision:
        decision = attempt.decision(self._required)
        if self._log:
            self._log.add(decision, metadata or {})
        return decision


def _names(criteria: str | Sequence[str]) -> list[str]:
    return [criteria] if isinstance(criteria, str) else list(dict.fromkeys(criteria))
