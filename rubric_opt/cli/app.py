"""The `rubric-opt` command."""

import gc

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
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (init, tune, evaluate, review, release, judge, export, sample, drift, audit):
    app.add_typer(module.app)


def main() -> None:
    """Run the command line."""
    # Imports make many objects and little garbage; looking for it took a fifth of the start-up.
    gc.set_threshold(100_000)
    try:
        app(prog_name="rubric-opt")
    finally:
        gc.freeze()
