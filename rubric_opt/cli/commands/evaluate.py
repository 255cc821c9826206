"""`rubric-opt evaluate`."""

from typing import Annotated, Any

import typer

from rubric_opt.cli.options import (
    BatchDirOption,
    CriterionOption,
    DataOption,
    JsonOption,
    MaxCallsOption,
    MaxCostOption,
    command,
)
from rubric_opt.core.errors import CheckFailedError, InputError

app = typer.Typer()


@command(app)
def evaluate(
    criterion: CriterionOption,
    data: DataOption = None,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(metavar="METRIC=VALUE", help="Exit 1 if a figure is lower. Repeatable."),
    ] = None,
    max_calls: MaxCallsOption = None,
    max_cost: MaxCostOption = None,
    batch_dir: BatchDirOption = None,
    as_json: JsonOption = False,
    **models: Any,
) -> None:
    """Score the live judge on the holdout, or on all of --data."""
    from rubric_opt.cli.terminal import note, print_json, print_table, progress_bar, say
    from rubric_opt.workflows.evaluate import evaluate as run

    with progress_bar("Model calls") as on_progress:
        result = run(
            criterion,
            data=data,
            fail_under=dict(map(_bar, fail_under or ())),
            max_calls=max_calls,
            max_cost=max_cost,
            batch_dir=batch_dir,
            on_progress=on_progress,
            **models,
        )
    scores = result.scores
    for sentence in result.notes:
        note(sentence)
    if as_json:
        print_json(
            {
                "criterion": criterion,
                "version": result.version,
                "signed": result.signed,
                "model": result.spec.endpoint.model,
                "identity": result.spec.identity,
                **scores.model_dump(),
                "passed": not result.shortfalls,
                "shortfalls": result.shortfalls,
                "usage": result.usage.model_dump(),
                "notes": result.notes,
            }
        )
    else:
        judge = f"version {result.version}" if result.version else "the author's rubric"
        say(f"{criterion}, {judge}, on {result.spec.endpoint.model}\n", "bold")
        ranges = {name: "{:.3f} to {:.3f}".format(*ends) for name, ends in scores.intervals.items()}
        print_table(
            [f"{scores.items} {'holdout ' * (data is None)}items", "Value", "95% interval"],
            (
                [name, f"{value:.3f}", ranges.get(name, "")]
                for name, value in scores.figures().items()
            ),
        )
    for sentence in result.shortfalls:
        note(sentence, "red")
    if result.shortfalls:
        raise typer.Exit(CheckFailedError.exit_status)


def _bar(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise InputError(f"--fail-under {text} should look like specificity=0.9.") from None
