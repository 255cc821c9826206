"""`promote`, `rollback` and `history`."""

from typing import Annotated

import typer

from rubric_opt.cli.options import CriterionOption, JsonOption, command

app = typer.Typer()

Approver = Annotated[str, typer.Option("--approver", help="Who signs this; it goes in the log.")]
Note = Annotated[str | None, typer.Option("--note", help="A remark for the log.")]
Yes = Annotated[
    bool, typer.Option("--yes", help="Do not ask; for a pipeline with its own approval step.")
]


@command(app)
def promote(
    run: Annotated[str, typer.Argument(help="A run's id, a prefix of it, or `latest`.")],
    approver: Approver,
    criterion: Annotated[
        str | None, typer.Option(help="Refuse a run of any other criterion.")
    ] = None,
    note: Note = None,
    override: Annotated[
        str | None,
        typer.Option(metavar="REASON", help="Promote against the checks, on the record."),
    ] = None,
    yes: Yes = False,
    as_json: JsonOption = False,
) -> None:
    """Sign a run off, making its judge the live version."""
    from rubric_opt.cli import release_view
    from rubric_opt.workflows import release

    released = release.promote(
        run,
        approver=approver,
        criterion=criterion,
        note=note,
        override=override,
        confirm=lambda plan: release_view.confirm_promotion(plan, yes=yes, as_json=as_json),
    )
    release_view.show_released(released, as_json=as_json)


@command(app)
def rollback(
    criterion: CriterionOption,
    approver: Approver,
    note: Note = None,
    yes: Yes = False,
    as_json: JsonOption = False,
) -> None:
    """Restore the version that was live before this one."""
    from rubric_opt.cli import release_view
    from rubric_opt.workflows import release

    released = release.rollback(
        criterion,
        approver=approver,
        note=note,
        confirm=lambda plan: release_view.confirm_rollback(plan, yes=yes, as_json=as_json),
    )
    release_view.show_released(released, as_json=as_json)


@command(app)
def history(
    criterion: CriterionOption,
    sync: Annotated[
        bool, typer.Option("--sync", help="Also bring MLflow's prompt registry up to date.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show who promoted and rolled back what, and when."""
    from rubric_opt.cli.release_view import show_history
    from rubric_opt.workflows import release

    show_history(criterion, release.history(criterion, sync=sync), as_json=as_json)
