"""The `rubric-opt` command."""

import gc
from typing import Annotated

import typer

from rubric_opt.cli.commands import (
    audit,
    drift,
    evaluate,
    export,
    init,
    judge,
    release,
    review,
    sample,
    tune,
)

app = typer.Typer(
    help="Tune an LLM judge's rubric until it agrees with your people, for their reasons.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (init, tune, evaluate, review, release, judge, export, sample, drift, audit):
    app.add_typer(module.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"rubric-opt {version('rubric-opt')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line."""
    # Imports make many objects and little garbage; looking for it took a fifth of the start-up.
    gc.set_threshold(100_000)
    try:
        app(prog_name="rubric-opt")
    finally:
        gc.freeze()
