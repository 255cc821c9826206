"""Drawing outputs for people to rate."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import islice
from pathlib import Path

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.errors import InputError
from rubric_opt.data.cells import as_text, as_word, is_blank, quoted
from rubric_opt.data.columns import listed, recognise
from rubric_opt.data.label_words import yes_or_no
from rubric_opt.data.labels import Output, read_outputs
from rubric_opt.data.limits import MAX_LABEL_ROWS
from rubric_opt.data.rows import read_rows, source_name
from rubric_opt.data.sheets import write_sheet
from rubric_opt.monitoring.guidance import rating_guidance
from rubric_opt.monitoring.sample_key import SAMPLE_COLUMN, KeyRow, SampleKey, is_new, save_key
from rubric_opt.monitoring.sampling import SHARES, Cell, Drawn, Stratum, draw
from rubric_opt.releases.workspace import Workspace
from rubric_opt.serving.records import FORMAT
from rubric_opt.workflows.sheet_files import unused_sheet


@dataclass(frozen=True)
class Sampled:
    """A sample that is ready to be rated."""

    criterion: str | None
    size: int
    sheets: list[Path]
    key: Path
    """Each row's stratum and chance of being drawn. Raters should not see it."""
    strata: dict[str, dict[str, int]]
    """For each stratum: its `rows`, how many were `drawn`, and how many of those are `new`."""
    notes: list[str]


def sample(
    decisions: str | Path,
    out: str | Path,
    *,
    criterion: str | None = None,
    size: int = 300,
    raters: Sequence[str] = (),
    since: date | None = None,
    seed: int = 0,
    workspace: str | Path = ".",
) -> Sampled:
    """Draw from a gate's log, `judge` results or plain outputs, and write blind sheets.

    With `raters`, each gets a sheet named after them; without, there is one sheet, at `out`.
    """
    home = Workspace(workspace)
    if not 1 <= size <= MAX_LABEL_ROWS:
        raise InputError(f"--size must be from 1 to {MAX_LABEL_ROWS:,}, not {size}.")
    paths = _sheet_paths(home, Path(out), raters)
    name = criterion or _only_criterion(home, decisions)
    program = home.program(name) if name else None
    settings = program.criterion if program else Criterion(name="unnamed")

    outputs = read_outputs(decisions, settings, root=home.root)
    drawn, counts = draw(_candidates(outputs, name, since), size, seed)
    _require_every_cell(drawn, counts, source_name(decisions), name, since)
    rows = _with_distinct_ids(drawn)
    key = SampleKey(
        rows={
            own_id: KeyRow(stratum=one.cell.stratum, new=one.cell.new, chance=one.chance)
            for own_id, one in rows.items()
        }
    )
    blind = [_blind(own_id, one.row, settings) for own_id, one in rows.items()]
    guidance = rating_guidance(settings, program.rubric.author_text if program else None)
    key_file, key_id = save_key(home, key), key.id
    for rater, path in paths.items():
        form = {"label": "", "rationale": "", "rater": rater, SAMPLE_COLUMN: key_id}
        choices = {"label": settings.label_choices}
        write_sheet(path, [row | form for row in blind], choices=choices, guidance=guidance)

    notes = [f"There are only {len(drawn)} rows, so all were taken."] * (len(drawn) < size)
    if not program:
        notes.append("The sheets carry no rubric; name a --criterion to give raters its rubric.")
    return Sampled(name, len(drawn), list(paths.values()), key_file, _strata(drawn, counts), notes)


def _sheet_paths(home: Workspace, out: Path, raters: Sequence[str]) -> dict[str, Path]:
    if not all(re.fullmatch(r"\w[\w .@-]*", rater) for rater in raters):
        raise InputError(f"Raters' names go into file names, so keep them plain: {listed(raters)}.")
    if len({rater.casefold() for rater in raters}) < len(raters):
        raise InputError(f"Each rater needs a name of their own: {listed(raters)}.")
    own = {rater: out.parent / f"{out.stem}-{rater}{out.suffix}" for rater in raters}
    return {rater: unused_sheet(home, path) for rater, path in (own or {"": out}).items()}


def _only_criterion(home: Workspace, decisions: str | Path) -> str | None:
    head = islice(read_rows(decisions, root=home.root), 100)
    names = sorted({name for row in head for name in _criteria(row.values)})
    if len(names) > 1:
        raise InputError(
            f"{source_name(decisions)} has verdicts for {listed(names)}, and a sheet rates one; "
            "choose it with --criterion."
        )
    return names[0] if names else None


def _criteria(row: Mapping[str, object]) -> list[str]:
    """Those that judged the row."""
    if "decision" in row and isinstance(verdicts := row.get("verdicts"), dict):
        return list(verdicts)
    return [as_word(row["criterion"])] if {"criterion", "pass"} <= row.keys() else []


def _candidates(
    outputs: Iterable[Output], name: str | None, since: date | None
) -> Iterator[tuple[Cell, Output]]:
    # Through text, since it may be a day or a moment.
    start = _aware(datetime.fromisoformat(since.isoformat())) if since else None
    for output in outputs:
        if criteria := _criteria(output.row):
            if (version := as_word(output.row.get("format", FORMAT))) != str(FORMAT):
                raise InputError(f"These rows have format {version}; upgrade rubric-opt.")
            if name not in criteria:
                continue
        if start is None or _time(output) >= start:
            new = is_new(output.row)
            yield Cell(_stratum(output.row), new), output
            yield from ((Cell("dropped", new), attempt) for attempt in _rejected(output))


def _rejected(last: Output) -> Iterator[Output]:
    """The attempts that the gate sent back. Without them, only the judge's misses would show."""
    texts = last.row.get("rejected") if "decision" in last.row else None
    for text in texts if isinstance(texts, list) else ():
        # Under the decision's id, since one of their own would tell raters the verdict.
        yield Output(last.id, last.fields | {"output": as_text(text)}, last.row)


def _stratum(row: Mapping[str, object]) -> Stratum:
    if decision := next((s for s in SHARES if s == row.get("decision")), None):
        return decision
    if _criteria(row):
        return "served" if yes_or_no(row.get("pass")) else "dropped"
    return "unjudged"


def _time(output: Output) -> datetime:
    try:
        return _aware(datetime.fromisoformat(as_word(output.row.get("time"))))
    except ValueError:
        raise InputError(
            f"--since needs an ISO date under `time`, and the row {quoted(output.id)} has none."
        ) from None


def _aware(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _require_every_cell(
    drawn: Sequence[Drawn[Output]],
    counts: Counter[Cell],
    where: str,
    name: str | None,
    since: date | None,
) -> None:
    if not drawn:
        limits = f" for {name!r}" * bool(name) + (f" since {since:%Y-%m-%d}" if since else "")
        raise InputError(f"{where} has no rows{limits}; there is nothing to sample.")
    if counts.keys() - {one.cell for one in drawn}:
        raise InputError(
            f"{len(drawn)} rows cannot stand for the old and new items of every stratum; "
            "raise --size."
        )


def _with_distinct_ids(drawn: Iterable[Drawn[Output]]) -> dict[str, Drawn[Output]]:
    """On a sheet, rows that share an id would be read as one item."""
    rows: dict[str, Drawn[Output]] = {}
    for number, one in enumerate(drawn, 1):
        own_id = one.row.id
        while own_id in rows:
            own_id = f"{own_id}#{number}"
        rows[own_id] = one
    return rows


def _blind(own_id: str, output: Output, criterion: Criterion) -> dict[str, object]:
    """What a rater may see: no verdict, no decision and no chance, which would betray both."""
    column = recognise(output.row, criterion, ["group"], "The file").get("group")
    group = {"group": output.row[column]} if column and not is_blank(output.row[column]) else {}
    return {"id": own_id, **output.fields, **group}


def _strata(drawn: Sequence[Drawn[Output]], counts: Counter[Cell]) -> dict[str, dict[str, int]]:
    taken = Counter(one.cell for one in drawn)
    return {
        stratum: {
            "rows": counts[old] + counts[new],
            "drawn": taken[old] + taken[new],
            "new": taken[new],
        }
        for stratum in SHARES
        for old, new in [(Cell(stratum, False), Cell(stratum, True))]
        if counts[old] or counts[new]
    }
