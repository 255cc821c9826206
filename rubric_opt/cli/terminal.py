"""Printing. Results go to stdout; progress and notes go to stderr. Users' text stays text."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from rubric_opt.tuning.events import Event

_EVENT_STYLES = {
    "note": ("", "dim"),
    "step": ("", "bold"),
    "blocked": ("  blocked   ", "yellow"),
    "accepted": ("  accepted  ", "green"),
}
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text without characters that would steer the terminal."""
    return _CONTROL.sub("\ufffd", text)


def say(text: str = "", style: str = "") -> None:
    """Print a line of the result."""
    out.print(printable(text), style=style, soft_wrap=True)


def say_prose(text: str, style: str = "") -> None:
    """Print sentences, which a terminal gets wrapped between words."""
    out.print(printable(text), style=style, soft_wrap=not out.is_terminal)


def short(path: Path) -> Path:
    """The path from the current folder, if it lies inside."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def note(text: str, style: str = "dim") -> None:
    """Print a line beside the result."""
    err.print(printable(text), style=style, soft_wrap=True)


def print_event(event: "Event") -> None:
    """Print a line of news from a running search."""
    prefix, style = _EVENT_STYLES[event.kind]
    note(prefix + event.text, style)


def print_json(value: object) -> None:
    """Print the one object that `--json` promises."""
    typer.echo(json.dumps(value, indent=2, ensure_ascii=False, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under a header."""
    table = Table(*map(printable, header), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    out.print(table)


def print_diff(diff: str) -> None:
    """Print a rubric's unified diff, without its file header."""
    for line in diff.splitlines()[2:]:
        if not line.startswith("@@"):
            say(f"{line[0]} {line[1:]}", {"+": "green", "-": "red"}.get(line[0], ""))


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int | None], None]]:
    """Show a bar with the time left; yields a function that takes calls done and expected."""
    columns = TextColumn(description), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns,
        console=err,
        transient=True,
        disable=not err.is_terminal,
        redirect_stdout=False,
        speed_estimate_period=180,
    ) as progress:
        task = progress.add_task(description, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)
