"""A run in the terminal, as `tune`, `review` and `promote` show it."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from rubric_opt.cli.terminal import (
    note,
    print_diff,
    print_event,
    print_table,
    progress_bar,
    say,
    say_prose,
    short,
)
from rubric_opt.core.rubric import Rubric
from rubric_opt.core.run import RunRecord
from rubric_opt.releases import evidence

if TYPE_CHECKING:
    from rubric_opt import Published
    from rubric_opt.tuning.events import Event

_OUTCOME_STYLES = {"improved": "bold green", "not_proven": "bold yellow", "worse": "bold red"}


def run_and_show(job: Callable[..., "Published"], *, quiet: bool) -> "Published":
    """Follow a job that ends in a run, and then print the run unless `quiet`."""
    said: set[str] = set()

    def on_event(event: "Event") -> None:
        said.add(event.text)
        print_event(event)

    with progress_bar("Model calls") as on_progress:
        result = job(on_event=on_event, on_progress=on_progress)
    if result.warning:
        note(result.warning, "yellow")
    if not quiet:
        note("")
        unsaid = [sentence for sentence in result.record.notes if sentence not in said]
        show_run(result.record.model_copy(update={"notes": unsaid}), result.report)
    return result


def show_run(record: RunRecord, report: Path) -> None:
    """Print the evidence, the cost and what to do next."""
    show_evidence(record, record.baseline.rubric)
    say()
    say(f"Stopped: {evidence.STOP_REASONS[record.stop_reason]}.", "dim")
    say(f"Cost:    {evidence.cost_sentence(record)}", "dim")
    say(f"Report:  {short(report)}", "dim")
    say(f"Next:    {_next_step(record)}", "bold")


def show_evidence(record: RunRecord, current: Rubric) -> None:
    """Print before and after, the diff from the current rubric, and the outcome."""
    say(f"{record.criterion}, run {record.run_id[:8]}, on {record.tuned.endpoint.model}", "bold")
    say()
    print_table(
        [f"Holdout, {record.holdout_tuned.items} items", "Before (95%)", "After (95%)", "Change"],
        (
            [
                figure.title,
                _estimate(figure.name, figure.before, figure.before_interval),
                _estimate(figure.name, figure.after, figure.after_interval),
                figure.change,
            ]
            for figure in evidence.figures(record)
        ),
    )
    if diff := record.tuned.rubric.diff_from(current):
        say()
        print_diff(diff)
    _show_rules(record)
    say()
    outcome = evidence.OUTCOME_NAMES[record.outcome]
    say_prose(f"{outcome}. {evidence.outcome_sentence(record)}", _OUTCOME_STYLES[record.outcome])
    if change := evidence.model_change(record):
        say_prose(change)
    if not evidence.unchanged(record):
        say_prose(evidence.gain_sentence(record))
        say_prose(evidence.significance_sentence(record), "dim")
    for sentence in filter(None, [evidence.ceiling_sentence(record), *record.notes]):
        say_prose(sentence, "dim")


def _show_rules(record: RunRecord) -> None:
    """Each rule's id, which `revise` takes, with what it did on training items."""
    tried = {one.rule.id: one for one in record.rules}
    rows = []
    for rule in record.tuned.rubric.rules:
        one = tried.get(rule.id)
        counts = [len(one.fixed), len(one.broke)] if one else ["", ""]
        rows.append([rule.id, rule.text[:49] + "…" * (len(rule.text) > 49), *counts])
    if rows:
        say()
        print_table(["Rule", "", "Fixed", "Broke"], rows)


def _estimate(name: str, value: float | None, interval: tuple[float, float] | None) -> str:
    return evidence.number(value, name) + (
        f" ({evidence.span(interval, name)})" if interval else ""
    )


def _next_step(record: RunRecord) -> str:
    promote = f"rubric-opt promote {record.run_id[:8]} --approver NAME"
    tune = f"rubric-opt tune --criterion {record.criterion}"
    if record.outcome == "improved":
        return promote
    if record.outcome == "not_proven" and evidence.model_change(record):
        return f"if the new model is good enough, {promote} --override REASON"
    if record.stop_reason == "targets_met" and evidence.unchanged(record):
        if record.baseline_version is None:
            return f"to put it live as it stands, {promote} --override REASON"
        return f"nothing; version {record.baseline_version} stays live"
    if record.comparison.labels_needed:
        return f"add labels, then {tune}"
    return f"add labels or rationales, or try {tune} --reflector-model MODEL"
