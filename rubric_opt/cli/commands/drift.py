"""`rubric-opt drift`."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rubric_opt.cli.options import CriterionOption, JsonOption, command
from rubric_opt.core.errors import CheckFailedError

if TYPE_CHECKING:
    from rubric_opt.workflows.drift import Checked

app = typer.Typer()
_REASONS_SHOWN = 5
_HELD_TO = {
    "raters": "the raters' own level",
    "sign_off_gap": "the gap to the raters that was signed off",
    "sign_off": "its figures at sign-off",
    "labels": "its figures on the criterion's holdout",
}


@command(app)
def drift(
    rated: Annotated[list[str], typer.Argument(help="The filled sheets, or one file of ratings.")],
    criterion: CriterionOption,
    append: Annotated[
        bool, typer.Option("--append", help="Add the ratings to the criterion's labels.")
    ] = False,
    retune: Annotated[
        bool, typer.Option("--retune", help="Append; on drift, also stage a run for sign-off.")
    ] = False,
    as_json: JsonOption = False,
    **models: Any,
) -> None:
    """Check the live judge against people's ratings. Exits with 1 on drift."""
    from rubric_opt.cli.run_view import run_and_show
    from rubric_opt.cli.terminal import note, print_json, progress_bar
    from rubric_opt.workflows.drift import check_drift

    with progress_bar("Judging") as advance:
        checked = check_drift(
            criterion, rated, append=append or retune, on_progress=advance, **models
        )
    for sentence in filter(None, [*checked.check.notes, checked.logged.warning]):
        note(sentence)
    if not as_json:
        _show(checked)
    summary = _summary(checked)
    if retune and checked.check.drift:
        from rubric_opt.workflows.tune import tune

        note("The judge has drifted; tuning with this week's labels. Nothing will be promoted.")
        staged = run_and_show(partial(tune, criterion, **models), quiet=as_json)
        summary["retune"] = {
            "run_id": staged.record.run_id,
            "outcome": staged.record.outcome,
            "report": staged.report,
        }
    if as_json:
        print_json(summary)
    if checked.check.drift:
        raise typer.Exit(CheckFailedError.exit_status)


def _summary(checked: "Checked") -> dict[str, Any]:
    check, logged = checked.check, checked.logged
    return {
        "drift": check.drift,
        "alarms": check.alarms,
        **check.model_dump(mode="json"),
        "readings": [one.model_dump() | {"alarm": one.alarm} for one in check.readings],
        "run_id": logged.run_id,
        "chart": logged.chart,
        "appended": asdict(checked.appended) if checked.appended else None,
        "retune": None,
    }


def _show(checked: "Checked") -> None:
    from rubric_opt.cli.terminal import print_table, say, short
    from rubric_opt.releases.evidence import number

    check = checked.check
    judge = f"version {check.version}" if check.signed else "unsigned"
    say(f"{check.criterion}, {judge}: {check.items} items, held to {_HELD_TO[check.basis]}", "bold")
    say()
    columns = {"Judge": "judge", "Raters": "rater_mean", "-2 sd": "band", "Gap": "gap"}
    if check.basis in ("sign_off", "labels"):
        columns = {"Judge": "judge"}
    columns["Floor"] = "floor"
    rows = (
        [
            one.rate + " on new" * (one.scope == "new"),
            one.items,
            *(number(getattr(one, name), name) for name in columns.values()),
            "not tested" if one.floor is None else "DRIFT" if one.alarm else "ok",
        ]
        for one in check.readings
    )
    print_table(["", "Items", *columns, ""], rows)
    say()
    if check.reasoning_agreement is not None:
        say(f"Reasoning agreement: {check.reasoning_agreement:.2f}")
    if shift := check.score_shift:
        say(f"Mean score on the signed holdout: {shift.signed:.2f} then, {shift.now:.2f} now")
    if check.let_through:
        say(f"The judge let through {len(check.let_through)} that the raters failed:")
        for case in check.let_through[:_REASONS_SHOWN]:
            said = case.rationales[0] if case.rationales else f'"{case.fields.get("output", "")}"'
            say(f"  {case.id}: {' '.join(said.split())[:150]}", "dim")
        say(f"All of them: {short(checked.logged.let_through)}", "dim")
    say(f"Chart: {short(checked.logged.chart)}", "dim")
    if added := checked.appended:
        say(f"Added {added.ratings} ratings to {short(added.path)}")
    say()
    if check.drift:
        say(" ".join(["Drift.", *check.alarms]), "bold red")
    else:
        say("No drift.", "bold green")
