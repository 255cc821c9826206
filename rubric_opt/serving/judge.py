"""The judge that applications call."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from rubric_opt.core.errors import InputError
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.core.verdict import Verdict
from rubric_opt.data.cells import as_text
from rubric_opt.data.columns import listed
from rubric_opt.data.limits import MAX_ITEM_CHARACTERS
from rubric_opt.models.client import Client
from rubric_opt.releases.judges import current_judge
from rubric_opt.releases.workspace import Workspace
from rubric_opt.roles.judge import JudgeProgram
from rubric_opt.serving.steps import Steps, judging, run, run_async

logger = logging.getLogger("rubric_opt")


class Judge:
    """One criterion's judge. It is safe to share between threads and tasks.

    An unusable reply is a verdict whose `passed` is None; an outage raises
    `ModelUnavailableError`. Nothing is written to disk.
    """

    def __init__(
        self,
        spec: JudgeSpec,
        *,
        version: int | None = None,
        signed: bool = False,
        notes: Sequence[str] = (),
        concurrency: int | None = None,
    ) -> None:
        if isinstance(spec, str):
            raise InputError(f"To get a criterion's judge, call Judge.load({spec!r}).")
        self.spec = spec
        self.version = version
        """The number of the released version; None for the author's rubric."""
        self.signed = signed
        """Whether this is exactly the judge that a person signed off."""
        self.notes = tuple(notes)
        self._program = JudgeProgram(spec)
        self._client = Client(concurrency=concurrency)

    @classmethod
    def load(cls, criterion: str, *, workspace: str | Path = ".", **models: Any) -> Self:
        """The criterion's live version, else its author's rubric, unsigned."""
        current = current_judge(Workspace(workspace), criterion, models)
        for note in current.notes:
            logger.warning(note)
        return cls(
            current.spec,
            version=current.number,
            signed=current.signed,
            notes=current.notes,
            concurrency=current.options.concurrency,
        )

    def __call__(self, /, **fields: object) -> Verdict:
        """The verdict on one item, such as `judge(input=question, output=answer)`."""
        refuse_unknown(fields, self.spec.task.fields)
        return self.many([fields])[0]

    async def acall(self, /, **fields: object) -> Verdict:
        """The same, without blocking the event loop."""
        refuse_unknown(fields, self.spec.task.fields)
        return (await run_async(self._client, self._judging([fields])))[0]

    def many(self, rows: Iterable[Mapping[str, object]]) -> list[Verdict]:
        """The verdicts on many items at once, in order. A row's other keys are left aside."""
        return run(self._client, self._judging(rows))

    def close(self) -> None:
        """Release connections; a later call opens them again."""
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _judging(self, rows: Iterable[Mapping[str, object]]) -> Steps[list[Verdict]]:
        names = self.spec.task.fields
        return judging([(self._program, judged_fields(row, names)) for row in rows])


def judged_fields(row: Mapping[str, object], names: Sequence[str]) -> dict[str, str]:
    """The named fields as text, exactly as they would be read from a file."""
    if not isinstance(row, Mapping):
        raise InputError(f"Each row must be a dict of {listed(names)}, not {type(row).__name__}.")
    if missing := [name for name in names if name not in row]:
        raise InputError(f"The judge needs {listed(missing)}; its fields are {listed(names)}.")
    fields = {name: as_text(row[name]) for name in names}
    if (size := sum(map(len, fields.values()))) > MAX_ITEM_CHARACTERS:
        raise InputError(
            f"The item has {size:,} characters to judge, over the limit of {MAX_ITEM_CHARACTERS:,}."
        )
    return fields


def refuse_unknown(given: Iterable[str], names: Sequence[str]) -> None:
    """Refuse a field that no judge would see."""
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"The judge has no field {listed(unknown)}; it reads {listed(names)}.")
