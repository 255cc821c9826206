"""`runs`, `review`, `revise` and `ui`."""

import signal
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from rubric_opt.cli.options import DataOption, JsonOption, command
from rubric_opt.core.errors import InputError

app = typer.Typer()

OnlyCriterion = Annotated[
    str | None, typer.Option("--criterion", help="Look among this criterion's runs alone.")
]


@command(app)
def runs(criterion: OnlyCriterion = None, as_json: JsonOption = False) -> None:
    """List the runs, newest first, with outcome and cost."""
    from rubric_opt.cli.terminal import note, print_json, print_table, say
    from rubric_opt.releases import evidence
    from rubric_opt.workflows import review as workflow

    records = workflow.runs(criterion, on_skip=note)
    if as_json:
        print_json({"runs": [workflow.run_heading(record) for record in records]})
    elif not records:
        say("No runs yet; start with `rubric-opt tune`.")
    else:
        print_table(
            ["Run", "When", "Criterion", "Outcome", "Gain", "Calls", "Cost"],
            (
                [
                    record.run_id[:8],
                    f"{record.created_at.astimezone():%b %d %H:%M}",
                    record.criterion,
                    record.outcome,
                    evidence.signed(record.comparison.gain),
                    f"{record.total_usage.calls:,}",
                    evidence.dollars(record.total_usage),
                ]
                for record in records
            ),
        )


@command(app)
def review(
    run: Annotated[str, typer.Argument(help="A run's id, a prefix of it, or `latest`.")] = "latest",
    criterion: OnlyCriterion = None,
    show_holdout: Annotated[
        bool, typer.Option("--show-holdout", help="Also show holdout items, which unseals them.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show a run's evidence, and where its report is."""
    from rubric_opt.cli.run_view import show_run
    from rubric_opt.cli.terminal import note, print_json
    from rubric_opt.workflows import review as workflow

    found = workflow.review(run, criterion=criterion, show_holdout=show_holdout)
    if as_json:
        summary = workflow.run_summary(found.record, found.report)
        if show_holdout:
            summary["holdout_cases"] = [
                {"before": before.model_dump(), "after": after.model_dump()}
                for before, after in found.record.holdout_cases
            ]
        print_json(summary)
    else:
        show_run(found.record, found.report)
    if show_holdout:
        note("That report shows holdout items; edits made after reading them need fresh labels.")


@command(app)
def revise(
    run: Annotated[str | None, typer.Argument(help="The run whose rubric to start from.")] = None,
    criterion: Annotated[
        str | None, typer.Option(help="With no run, start from this criterion's current rubric.")
    ] = None,
    strike: Annotated[
        list[str] | None, typer.Option(metavar="RULE_ID", help="Remove this rule. Repeatable.")
    ] = None,
    reword: Annotated[
        list[str] | None, typer.Option(metavar="RULE_ID=TEXT", help="Reword a rule. Repeatable.")
    ] = None,
    rubric: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A whole rubric of your own.")
    ] = None,
    data: DataOption = None,
    as_json: JsonOption = False,
    **models: Any,
) -> None:
    """Score your own change to a rubric, as a new run."""
    from rubric_opt.cli.run_view import run_and_show
    from rubric_opt.cli.terminal import print_json
    from rubric_opt.workflows import revise as workflow
    from rubric_opt.workflows.review import run_summary

    if malformed := [change for change in reword or () if "=" not in change]:
        raise InputError(f"--reword takes RULE_ID=TEXT, not {malformed[0]!r}.")
    job = partial(
        workflow.revise,
        run,
        criterion=criterion,
        strike=strike or (),
        reword=dict(change.split("=", 1) for change in reword or ()),
        rubric=rubric,
        data=data,
        **models,
    )
    result = run_and_show(job, quiet=as_json)
    if as_json:
        print_json(run_summary(result.record, result.report))


@command(app)
def ui(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="5000 by default, or any free one.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Serve MLflow's UI for this workspace, on loopback, until Ctrl-C."""
    from rubric_opt.cli.terminal import note, print_json, say
    from rubric_opt.workflows.ui import serve_ui

    def announce(url: str, warnings: list[str]) -> None:
        for warning in warnings:
            note(warning, "yellow")
        if as_json:
            print_json({"url": url})
        else:
            say(f"MLflow is at {url}")

    # Treating a kill like Ctrl-C stops the server too.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            serve_ui(port=port, on_ready=announce)
    finally:
        signal.signal(signal.SIGTERM, previous)
