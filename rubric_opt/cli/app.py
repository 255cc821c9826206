"""The `rubric-opt` command."""

import importlib
import pkgutil

import typer

from rubric_opt.cli import commands

app = typer.Typer(
    help="Tune an LLM judge's rubric until it agrees with your people, for their reasons.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


def main() -> None:
    """Run the command line."""
    app(prog_name="rubric-opt")
