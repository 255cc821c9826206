"""The items of a file, as each of several criteria reads them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rubric_opt.core.errors import InputError
from rubric_opt.core.record import digest
from rubric_opt.data.cells import as_word, quoted
from rubric_opt.data.columns import listed
from rubric_opt.data.label_words import yes_or_no
from rubric_opt.data.labels import read_outputs
from rubric_opt.data.rows import Source, source_name
from rubric_opt.releases.judges import CurrentJudge


@dataclass(frozen=True, slots=True)
class Entry:
    """One item to judge."""

    id: str
    fields: list[dict[str, str]]
    """For each criterion."""
    columns: dict[str, str]
    """The wanted columns that this row has, and its group."""
    high_risk: bool


class Entries:
    """Reads the source once to count it, so that a bad row is refused before anything is paid."""

    def __init__(
        self,
        source: Source,
        judges: Sequence[CurrentJudge],
        columns: Sequence[str],
        high_risk: str | None,
    ) -> None:
        self._source = list(source) if isinstance(source, Iterator) else source
        self._criteria = [judge.criterion for judge in judges]
        self._high_risk = high_risk
        self._wanted = [*columns, high_risk] if high_risk else list(columns)
        self._seen: dict[str, None] = {}
        self.count = 0
        self.columns: dict[str, None] = {}
        for entry in self:
            self.count += 1
            self.columns |= dict.fromkeys(entry.columns)
        if not self.count:
            raise InputError(f"{source_name(source)} has no rows to judge.")
        if missing := [column for column in self._wanted if column not in self.columns]:
            raise InputError(
                f"{source_name(source)} has no column {listed(missing)}; "
                f"it has {listed(self._seen)}."
            )

    def __iter__(self) -> Iterator[Entry]:
        readers = [read_outputs(self._source, criterion) for criterion in self._criteria]
        group = self._criteria[0].columns.get("group", "group")
        for outputs in zip(*readers, strict=True):
            row = outputs[0].fields | outputs[0].row
            self._seen = self._seen or dict.fromkeys(outputs[0].row)
            columns = {name: as_word(row[name]) for name in self._wanted if name in row}
            if group in row:
                columns.setdefault("group", as_word(row[group]))
            # A row with no id is named by its judged text, which differs between criteria.
            ids = sorted({output.id for output in outputs})
            item_id = ids[0] if len(ids) == 1 else digest(ids)[:16]
            fields = [output.fields for output in outputs]
            yield Entry(item_id, fields, columns, self._is_high_risk(item_id, columns))

    def _is_high_risk(self, item_id: str, columns: dict[str, str]) -> bool:
        word = columns.get(self._high_risk, "") if self._high_risk else ""
        answer = {"": False, "high": True, "low": False}.get(word.casefold())
        if answer is None and (answer := yes_or_no(word)) is None:
            raise InputError(
                f"Item {quoted(item_id)} has {quoted(word)} under {self._high_risk!r}; "
                "write yes or no, high or low, or nothing."
            )
        return answer
