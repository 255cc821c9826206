"""`rubric-opt sample`."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from rubric_opt.cli.options import JsonOption, command

app = typer.Typer()


@command(app)
def sample(
    decisions: Annotated[
        str, typer.Argument(help="The gate's log, the results of `judge`, or plain outputs.")
    ],
    out: Annotated[Path, typer.Option(help="The sheet to write: .xlsx or .csv.")],
    size: Annotated[int, typer.Option(help="How many rows to draw.")] = 300,
    criterion: Annotated[
        str | None, typer.Option(help="What to rate; by default, what judged the rows.")
    ] = None,
    rater: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Write a sheet for this rater. Repeatable."),
    ] = None,
    since: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="Leave out rows from before this day (UTC)."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Another seed draws other rows.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Draw outputs for people to rate, with the judge's verdicts hidden."""
    from rubric_opt.cli.terminal import note, print_json, print_table, say, short
    from rubric_opt.workflows.sample import sample as draw

    drawn = draw(
        decisions, out, criterion=criterion, size=size, raters=rater or (), since=since, seed=seed
    )
    for sentence in drawn.notes:
        note(sentence)
    if as_json:
        print_json(asdict(drawn))
        return
    rows = ([stratum, *counts.values()] for stratum, counts in drawn.strata.items())
    print_table(["Stratum", "Rows", "Drawn", "New among them"], rows)
    say()
    for sheet in drawn.sheets:
        say(f"Sheet: {short(sheet)}")
    say(f"Key:   {short(drawn.key)} (keep it, and keep it from the raters)", "dim")
    if "unjudged" not in drawn.strata:
        step = f"drift SHEET... --criterion {drawn.criterion or 'NAME'}"
    else:
        step = "init NAME --data SHEET --rubric TEXT"
    say(f"Next:  once the sheets are filled in, rubric-opt {step}", "bold")
