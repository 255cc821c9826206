"""`rubric-opt audit labels`, `audit meta-judge` and `audit bias`."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rubric_opt.cli.options import CriterionOption, DataOption, JsonOption, command
from rubric_opt.core.errors import InputError

if TYPE_CHECKING:
    from rubric_opt.workflows.audit_bias import BiasAudit
    from rubric_opt.workflows.audit_labels import LabelAudit
    from rubric_opt.workflows.audit_meta_judge import MetaAudit, PairSheet

app = typer.Typer()
audit = typer.Typer(help="Audit the labels, the Meta-Judge or the judge.", no_args_is_help=True)
app.add_typer(audit, name="audit")

OutOption = Annotated[
    Path | None, typer.Option(help="The sheet to write, .xlsx or .csv; by default in audits/.")
]
_RATERS_SHOWN = 20


@command(audit)
def labels(
    criterion: CriterionOption,
    data: DataOption = None,
    out: OutOption = None,
    size: Annotated[int, typer.Option(min=1, help="How many suspect labels to list.")] = 50,
    judge: Annotated[bool, typer.Option(help="Count the judge's verdict as one more vote.")] = True,
    as_json: JsonOption = False,
    **models: Any,
) -> None:
    """Measure how far raters agree, and list the labels most likely wrong."""
    from rubric_opt.workflows.audit_labels import audit_labels

    settings = {"data": data, "out": out, "size": size, "use_judge": judge}
    _run(audit_labels, _show_labels, criterion, as_json, **settings, **models)


@command(audit, "meta-judge")
def meta_judge(
    criterion: CriterionOption,
    pairs: Annotated[
        str | None, typer.Option(help="Labelled pairs to score it on, and to keep as its check.")
    ] = None,
    data: DataOption = None,
    out: OutOption = None,
    size: Annotated[int, typer.Option(min=1, help="How many pairs to write.")] = 50,
    as_json: JsonOption = False,
    **models: Any,
) -> None:
    """Write reason pairs for people to label; with --pairs, score the Meta-Judge on them."""
    from rubric_opt.workflows.audit_meta_judge import audit_meta_judge, write_reason_pairs

    if pairs is None:
        settings = {"data": data, "out": out, "size": size}
        _run(write_reason_pairs, _show_pair_sheet, criterion, as_json, **settings, **models)
    elif data or out:
        raise InputError(
            "--pairs scores labelled pairs; --data and --out are for writing new ones."
        )
    else:
        _run(audit_meta_judge, _show_meta_judge, criterion, as_json, pairs=pairs, **models)


@command(audit)
def bias(
    criterion: CriterionOption,
    data: DataOption = None,
    size: Annotated[int, typer.Option(min=1, help="How many items; each takes 7 calls.")] = 100,
    seed: Annotated[int, typer.Option(help="Another seed draws other items.")] = 0,
    as_json: JsonOption = False,
    **models: Any,
) -> None:
    """Count the verdicts that flip under padding, tone, injected orders and repetition."""
    from rubric_opt.workflows.audit_bias import audit_bias

    _run(audit_bias, _show_bias, criterion, as_json, data=data, size=size, seed=seed, **models)


def _run(
    job: Callable[..., Any], show: Callable[[Any], None], name: str, as_json: bool, **settings: Any
) -> None:
    from rubric_opt.cli.terminal import note, print_json, progress_bar

    with progress_bar("Auditing") as advance:
        result = job(name, on_progress=advance, **settings)
    for sentence in result.notes:
        note(sentence)
    if as_json:
        print_json(asdict(result))
    else:
        show(result)


def _share(value: float | None) -> str:
    return "not measured" if value is None else f"{value:.2f}"


def _show_labels(result: "LabelAudit") -> None:
    from rubric_opt.cli.terminal import print_table, say

    say(f"{result.criterion}: {result.items} items, {result.rated_repeatedly} rated repeatedly")
    say(f"Krippendorff's alpha: {_share(result.alpha)}", "bold")
    if result.raters:
        say(f"One rater against the rest, in balanced accuracy: {_share(result.rater_agreement)}")
        say()
        rows = (
            [r.rater, r.items, *map(_share, (r.specificity, r.recall, r.balanced_accuracy))]
            for r in result.raters[:_RATERS_SHOWN]
        )
        print_table(["Rater", "Items", "Specificity", "Recall", "Balanced"], rows)
        if len(result.raters) > _RATERS_SHOWN:
            say(f"These are the lowest of {len(result.raters)}; --json lists all.", "dim")
    say()
    say(f"Disputed labels: {result.disputed}. None was changed.")
    if result.sheet:
        say(f"The {len(result.suspects)} most doubtful: {result.sheet}", "bold")


def _show_pair_sheet(result: "PairSheet") -> None:
    from rubric_opt.cli.terminal import say

    say(f"Wrote {result.pairs} reason pairs to {result.sheet}")
    step = f"rubric-opt audit meta-judge --criterion {result.criterion} --pairs SHEET"
    say(f"Next: fill in `same`, then {step}", "bold")


def _show_meta_judge(result: "MetaAudit") -> None:
    from rubric_opt.cli.terminal import print_table, say

    low, high = result.interval
    print_table(
        [result.model, f"{result.pairs} pairs"],
        [
            ["Accuracy (95%)", f"{result.accuracy:.2f} ({low:.2f} to {high:.2f})"],
            ["Always one answer", _share(result.one_answer_accuracy)],
            ["On the same defect", _share(result.same_found)],
            ["On different defects", _share(result.different_found)],
            ["Unusable replies", result.errors],
        ],
    )
    if result.saved:
        say()
        say(f"These pairs are now the check for {result.criterion}: {result.saved}")
        if result.trusted:
            say("Trusted: reasoning agreement will be measured.", "bold green")
        else:
            say("Not trusted: name a stronger one with --meta-model.", "bold yellow")


def _show_bias(result: "BiasAudit") -> None:
    from rubric_opt.cli.terminal import print_table, say

    rows = (
        [
            one.change.replace("_", " "),
            "{:.0%} ({:.0%} to {:.0%})".format(one.flip_rate, *one.interval),
            f"{one.fail_to_pass} of {one.fails}",
            f"{one.pass_to_fail} of {one.items - one.fails}",
            one.errors,
        ]
        for one in result.flips
    )
    print_table(["Change", "Flipped (95%)", "Fail to pass", "Pass to fail", "Errors"], rows)
    say()
    say("AUC of length alone (0.5 is no relation; above it, longer outputs pass):")
    say(f"  for the labels: {_share(result.length_auc_labels)}")
    say(f"  for the judge:  {_share(result.length_auc_judge)}")
