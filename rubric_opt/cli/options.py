"""Options and error handling that the commands share."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from rubric_opt.core.errors import InputError, RubricOptError

CriterionOption = Annotated[str, typer.Option("--criterion", help="The criterion's name.")]
DataOption = Annotated[
    str | None, typer.Option("--data", help="Labels to use in place of the criterion's own.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
MaxCallsOption = Annotated[
    int | None, typer.Option("--max-calls", min=1, help="Never make more model calls than this.")
]
MaxCostOption = Annotated[
    float | None, typer.Option("--max-cost", min=0, help="Never spend more dollars than this.")
]
BatchDirOption = Annotated[
    Path | None,
    typer.Option("--batch-dir", help="Exchange OpenAI Batch files here instead of calling."),
]

_MODEL_OPTIONS: dict[str, tuple[type, str]] = {
    "model": (str, "The judge: openai/NAME or local/HUB_ID_OR_FOLDER."),
    "base_url": (str, "An OpenAI-compatible server, such as http://localhost:8000/v1."),
    "reflector_model": (str, "The model that proposes rules; the judge's by default."),
    "reflector_base_url": (str, "Its server, if not the judge's."),
    "meta_model": (str, "The model that compares reasons; the judge's by default."),
    "meta_base_url": (str, "Its server, if not the judge's."),
    "concurrency": (int, "Requests in flight at once; 16 by default."),
}

_RESUMABLE = ("tune", "judge", "revise")

Command = Callable[..., None]


class _InterruptError(RubricOptError):
    exit_status = 130


def command(app: typer.Typer, name: str | None = None) -> Callable[[Command], Command]:
    """Register a command whose failures print as one line, with their exit status.

    A command that takes `**models` gets the model options, to pass on to the library.
    """

    def register(function: Command) -> Command:
        @functools.wraps(function)
        def run(**arguments: Any) -> None:
            as_json = arguments.get("as_json", False)
            try:
                function(**arguments)
            except KeyboardInterrupt:
                resumes = " Run the same command to carry on." * (function.__name__ in _RESUMABLE)
                _fail(_InterruptError(f"Interrupted.{resumes}"), as_json=as_json)
            except (RubricOptError, OSError) as error:
                _fail(error, as_json=as_json)

        signature = inspect.signature(function)
        parameters = list(signature.parameters.values())
        if parameters and parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
            parameters[-1:] = [
                inspect.Parameter(
                    option,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=typer.Option(None, help=text, show_default=False),
                    annotation=kind | None,
                )
                for option, (kind, text) in _MODEL_OPTIONS.items()
            ]
        run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        app.command(name)(run)
        return function

    return register


def _fail(error: RubricOptError | OSError, *, as_json: bool) -> None:
    from rubric_opt.cli.terminal import printable

    status = error.exit_status if isinstance(error, RubricOptError) else InputError.exit_status
    message = " ".join(str(error).split())
    typer.echo(printable(message), err=True)
    if as_json:
        typer.echo(json.dumps({"error": message, "exit_status": status}))
    raise typer.Exit(status)
