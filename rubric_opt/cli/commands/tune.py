"""`rubric-opt tune`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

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

if TYPE_CHECKING:
    from rubric_opt.workflows.estimate import Estimate

app = typer.Typer()


@command(app)
def tune(
    criterion: CriterionOption,
    data: DataOption = None,
    optimizer: Annotated[
        Literal["gepa", "mipro", "rart"], typer.Option(help="The search.")
    ] = "gepa",
    labels_only: Annotated[
        bool, typer.Option("--labels-only", help="Ignore the raters' rationales.")
    ] = False,
    rewrite: Annotated[
        bool, typer.Option("--rewrite", help="Let the search reword the author's text too.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Varies the search, never the split.")] = 0,
    rounds: Annotated[int | None, typer.Option(min=1, help="The most rounds to search.")] = None,
    max_calls: MaxCallsOption = None,
    max_cost: MaxCostOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate the cost, and call no model.")
    ] = False,
    batch_dir: BatchDirOption = None,
    as_json: JsonOption = False,
    **models: Any,
) -> None:
    """Search for a better rubric, and test it on the sealed holdout."""
    shared: dict[str, Any] = {
        "data": data,
        "labels_only": labels_only,
        "rounds": rounds,
        "max_calls": max_calls,
        "max_cost": max_cost,
        **models,
    }
    if dry_run:
        from rubric_opt.workflows.estimate import estimate

        _show_estimate(estimate(criterion, **shared), as_json=as_json)
        return

    from rubric_opt.cli.run_view import run_and_show
    from rubric_opt.cli.terminal import print_json
    from rubric_opt.workflows.review import run_summary
    from rubric_opt.workflows.tune import tune as run

    shared |= {"optimizer": optimizer, "rewrite": rewrite, "seed": seed, "batch_dir": batch_dir}
    result = run_and_show(partial(run, criterion, **shared), quiet=as_json)
    if as_json:
        print_json(run_summary(result.record, result.report))


def _show_estimate(estimate: "Estimate", *, as_json: bool) -> None:
    from rubric_opt.cli.terminal import note, print_json, print_table, say

    for sentence in estimate.notes:
        note(sentence)
    rows = dict([*estimate.usage.items(), ("total", estimate.total)])
    least = estimate.least
    if as_json:
        print_json(
            {
                "dry_run": True,
                "calls": {role: usage.calls for role, usage in rows.items()},
                "tokens": estimate.total.tokens,
                "cost": estimate.total.cost,
                "least_caps": {"max_calls": least.calls, "max_cost": least.cost},
            }
        )
        return
    print_table(
        ["Role", "Calls", "Tokens", "Dollars"],
        (
            [
                role,
                f"{u.calls:,}",
                f"{u.tokens:,}",
                "unknown" if u.cost is None else f"{u.cost:.2f}",
            ]
            for role, u in rows.items()
        ),
    )
    say()
    say("This is a run of the usual length, with nothing cached and no thinking tokens.")
    or_cost = f", or --max-cost {least.cost + 0.005:.2f}" if least.cost else ""
    say(f"The lowest cap that allows a search is --max-calls {least.calls}{or_cost}.")
