"""Sign-off in the terminal."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

import typer

from rubric_opt.cli.run_view import show_evidence
from rubric_opt.cli.terminal import note, print_diff, print_json, say
from rubric_opt.releases.log import Release
from rubric_opt.releases.signoff import Promotion, Rollback
from rubric_opt.workflows.release import Released


def confirm_promotion(plan: Promotion, *, yes: bool, as_json: bool) -> bool:
    """Show the evidence and what would change in production, then ask."""
    record, live = plan.record, plan.live
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        show_evidence(record, live.spec.rubric if live else plan.program.rubric)
        new = record.tuned.endpoint.model
        if live and live.spec.endpoint.model != new:
            say(f"Production moves from {live.spec.endpoint.model} to {new}.", "yellow")
        for objection in plan.objections:
            say(f"You are overriding a refusal: {objection}.", "yellow")
        say()
        replacing = f", in place of version {live.number}" if live else ""
        return yes or _agrees(f"Make this the live judge of {record.criterion}{replacing}?")


def confirm_rollback(plan: Rollback, *, yes: bool, as_json: bool) -> bool:
    """Show what would change in production, then ask."""
    live, restored = plan.live, plan.restored
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        if restored is None:
            say("There is no earlier version: gates and exports will refuse to run.", "yellow")
        elif live:
            print_diff(restored.spec.rubric.diff_from(live.spec.rubric))
            if restored.spec.endpoint.model != live.spec.endpoint.model:
                say(f"The model goes back to {restored.spec.endpoint.model}.", "yellow")
        target = f" to version {restored.number}" if restored else ""
        return yes or _agrees(f"Roll {plan.name} back from version {plan.leaving.version}{target}?")


def show_released(released: Released, *, as_json: bool) -> None:
    """Say what is live now."""
    if released.warning:
        note(released.warning, "yellow")
    release, name = released.release, released.criterion
    if as_json:
        entry = release.model_dump(mode="json")
        print_json({"criterion": name, **entry, "warning": released.warning})
    else:
        say(f"{_live(name, release.version)} Signed by {release.approver}.", "bold")
        say(f"Commit programs/{name}/ to share it.", "dim")


def show_history(name: str, releases: Sequence[Release], *, as_json: bool) -> None:
    """Print the log, oldest first, and what it leaves live."""
    live = releases[-1].version if releases else None
    if as_json:
        entries = [release.model_dump(mode="json") for release in releases]
        print_json({"criterion": name, "live": live, "history": entries})
        return
    for release in releases:
        now = f"version {release.version}" if release.version else "none"
        act = f"rolled back version {release.previous} to {now}"
        if release.action == "promote":
            act = f"promoted run {(release.run_id or '')[:8]} as {now}"
        say(f"{release.time:%Y-%m-%d %H:%M %Z}  {release.approver} {act}")
        remarks = [("note", release.note), ("override", release.override)]
        for label, text in remarks + [("despite", one) for one in release.overridden]:
            if text:
                say(f"    {label}: {' '.join(text.split())}", "dim")
    say(_live(name, live), "bold")


def _live(name: str, version: int | None) -> str:
    return f"{f'Version {version}' if version else 'No version'} of {name} is live."


def _agrees(question: str) -> bool:
    try:
        return typer.confirm(question)
    except typer.Abort:
        say()
        return False
