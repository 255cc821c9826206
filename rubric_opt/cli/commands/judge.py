"""`rubric-opt judge`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rubric_opt.cli.options import (
    BatchDirOption,
    JsonOption,
    MaxCallsOption,
    MaxCostOption,
    command,
)
from rubric_opt.core.errors import InputError

if TYPE_CHECKING:
    from rubric_opt.core.usage import Usage
    from rubric_opt.serving.rates import Measured
    from rubric_opt.serving.summary import CriterionSummary
    from rubric_opt.workflows.judge import Forecast, Judgement

app = typer.Typer()
_TABLE_ROWS = 20
_SPEND_NOTE_SECONDS = 30


@command(app)
def judge(
    file: Annotated[str, typer.Argument(help="The outputs, in any format that labels come in.")],
    criterion: Annotated[list[str], typer.Option(help="The criterion's name. Repeatable.")],
    out: Annotated[Path, typer.Option(help="The verdicts: .jsonl, .csv or .parquet.")],
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Sum up each segment, worst first.")
    ] = None,
    best_of: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Mark the best output of each group.")
    ] = None,
    require_json: Annotated[
        bool, typer.Option("--require-json", help="Fail outputs that are not JSON.")
    ] = False,
    must_match: Annotated[
        list[str] | None, typer.Option(metavar="REGEX", help="Fail outputs without it. Repeatable.")
    ] = None,
    must_not_match: Annotated[
        list[str] | None, typer.Option(metavar="REGEX", help="Fail outputs with it. Repeatable.")
    ] = None,
    min_length: Annotated[
        int | None, typer.Option(min=0, help="Fail outputs with fewer characters.")
    ] = None,
    max_length: Annotated[
        int | None, typer.Option(min=0, help="Fail outputs with more characters.")
    ] = None,
    screen: Annotated[
        bool, typer.Option("--screen", help="Fail items with instructions aimed at the judge.")
    ] = False,
    strong_model: Annotated[
        str | None, typer.Option(help="A stronger judge for borderline and high-risk rows.")
    ] = None,
    strong_base_url: Annotated[
        str | None, typer.Option(help="Its server, if not the judge's.")
    ] = None,
    borderline: Annotated[
        float | None, typer.Option(help="How near the pass mark is borderline; 0.15 by default.")
    ] = None,
    high_risk: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A yes/no column that marks high risk.")
    ] = None,
    panel: Annotated[
        list[str] | None, typer.Option(metavar="MODEL[@URL]", help="A voter. Repeatable.")
    ] = None,
    samples: Annotated[int, typer.Option(min=1, max=99, help="Votes for each model.")] = 1,
    vote: Annotated[
        Literal["majority", "unanimous", "consensus"] | None,
        typer.Option(help="Majority by default; consensus needs the reasons to agree too."),
    ] = None,
    labels_out: Annotated[
        Path | None, typer.Option(help="Where the panel's agreed labels go.")
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(help="Where the rest goes, for people: .xlsx or .csv.")
    ] = None,
    max_calls: MaxCallsOption = None,
    max_cost: MaxCostOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate calls and cost; call no model.")
    ] = False,
    batch_dir: BatchDirOption = None,
    as_json: JsonOption = False,
    **models: Any,
) -> None:
    """Judge every row of a file. Run it again to resume."""
    from rubric_opt.cli.terminal import note, print_json, progress_bar
    from rubric_opt.serving.checks import Checks
    from rubric_opt.serving.panel import Panel
    from rubric_opt.serving.tiers import Escalation
    from rubric_opt.workflows.judge import Forecast, judge_file

    given = {"base_url": strong_base_url, "borderline": borderline, "high_risk": high_risk}
    escalation: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if escalation and not strong_model:
        raise InputError("--strong-base-url, --borderline and --high-risk need --strong-model.")
    voting = panel or samples > 1 or vote
    noted = time.monotonic()
    with progress_bar("Judging") as advance:

        def show(done: int, total: int, paid: "Usage") -> None:
            nonlocal noted
            advance(done, total)
            if time.monotonic() - noted > _SPEND_NOTE_SECONDS:
                noted = time.monotonic()
                note(f"{done:,} of {total:,} items so far: {_spend(paid)}.")

        result = judge_file(
            file,
            criterion,
            out=out,
            by=by,
            best_of=best_of,
            checks=Checks(
                json=require_json,
                must_match=tuple(must_match or ()),
                must_not_match=tuple(must_not_match or ()),
                min_length=min_length,
                max_length=max_length,
                screen=screen,
            ),
            strong=Escalation(model=strong_model, **escalation) if strong_model else None,
            panel=Panel(models=panel or (), samples=samples, vote=vote or "majority")
            if voting
            else None,
            labels_out=labels_out,
            sheet=sheet,
            max_calls=max_calls,
            max_cost=max_cost,
            dry_run=dry_run,
            batch_dir=batch_dir,
            on_progress=show,
            **models,
        )
    for line in result.notes:
        note(line)
    if as_json:
        print_json(result.model_dump(mode="json"))
    elif isinstance(result, Forecast):
        _print_forecast(result)
    else:
        _print_judgement(result, by)


def _print_forecast(forecast: "Forecast") -> None:
    from rubric_opt.cli.terminal import say

    say(f"{forecast.items:,} items would take about {_spend(forecast.usage)}, less what is cached.")
    if forecast.escalation:
        say(f"Borderline rows add up to {_spend(forecast.escalation)}.")


def _print_judgement(result: "Judgement", by: str | None) -> None:
    from rubric_opt.cli.terminal import say

    for summary in result.criteria:
        _print_criterion(summary, by)
        say()
    if result.best:
        passing = sum(best["pass"] for best in result.best)
        say(f"The best of {len(result.best):,} groups are marked `best`; {passing:,} of them pass.")
    for files in result.panel_files:
        say(f"Agreed rows are in {files.labels}, model-labelled; the rest are in {files.sheet}.")
    say(f"Wrote {result.out}: {_spend(result.usage)}, and {result.usage.cached_calls:,} cached.")


def _print_criterion(summary: "CriterionSummary", by: str | None) -> None:
    from rubric_opt.cli.terminal import print_table, say

    version = f"version {summary.version}" if summary.version else "the author's rubric"
    say(f"{summary.criterion} ({version}{'' if summary.signed else ', unsigned'})", "bold")
    undecided = f", {summary.undecided:,} undecided" if summary.undecided else ""
    say(f"{summary.passed:,} pass, {summary.failed:,} fail, {summary.errors:,} error{undecided}")
    graded = summary.mean_grade is not None
    if graded:
        say(f"Mean grade: {_figure(summary.mean_grade, '.2f')}")
    say(f"Pass rate:  {_figure(summary.pass_rate)}")
    if summary.corrected_pass_rate:
        say(f"Corrected:  {_figure(summary.corrected_pass_rate)}")
    say(summary.correction, "dim")
    if by:
        say()
        print_table(
            [by, "items", "mean grade" if graded else "pass rate"],
            (
                [
                    one.segment or "(none)",
                    f"{one.items:,}",
                    _figure(one.mean_grade, ".2f") if graded else _figure(one.pass_rate),
                ]
                for one in summary.segments[:_TABLE_ROWS]
            ),
        )
        if len(summary.segments) > _TABLE_ROWS:
            say(f"These are the worst of {len(summary.segments):,}; --json lists them all.", "dim")
    if [tier.tier for tier in summary.tiers] != ["judge"]:
        say()
        print_table(
            ["tier", "decided", "pass", "fail", "replies", "cost"],
            (
                [one.tier, one.decided, one.passed, one.failed, one.calls, _dollars(one.cost)]
                for one in summary.tiers
            ),
        )


def _figure(estimate: "Measured | None", style: str = ".1%") -> str:
    if estimate is None:
        return "none"
    return f"{estimate.value:{style}} (95%: {estimate.low:{style}} to {estimate.high:{style}})"


def _spend(usage: "Usage") -> str:
    return f"{usage.calls:,} calls, {usage.tokens:,} tokens, {_dollars(usage.cost)}"


def _dollars(cost: float | None) -> str:
    return "price unknown" if cost is None else f"${cost:,.4f}"
