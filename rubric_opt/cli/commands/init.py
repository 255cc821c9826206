"""`rubric-opt init`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rubric_opt.cli.options import JsonOption, command
from rubric_opt.core.errors import InputError

if TYPE_CHECKING:
    from rubric_opt.workflows.init import Created

app = typer.Typer()
_SAMPLE_CHARACTERS = 160


@command(app)
def init(
    name: Annotated[str, typer.Argument(help="The new criterion's name.")],
    data: Annotated[
        list[str] | None,
        typer.Option(help="People's labels. Repeat it for one sheet per rater."),
    ] = None,
    rubric: Annotated[str | None, typer.Option(help="The rubric's text, or its file.")] = None,
    template: Annotated[
        str | None,
        typer.Option(
            help="A starter: answer_relevance, context_relevance, factuality, faithfulness, "
            "safety or search_relevance."
        ),
    ] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="PASS,FAIL", help="Your names for the two labels.")
    ] = None,
    fields: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="What the judge sees; input,output by default."),
    ] = None,
    scale: Annotated[
        str | None, typer.Option(metavar="LOW-HIGH", help="The grades, worst first, such as 0-4.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="OURS=THEIRS", help="Map a column, such as output=reply. Repeatable."),
    ] = None,
    as_json: JsonOption = False,
    **models: Any,
) -> None:
    """Create a criterion from a rubric and people's labels."""
    from rubric_opt.cli.terminal import print_json
    from rubric_opt.workflows.init import init as create

    created = create(
        name,
        data=data[0] if data and len(data) == 1 else data or None,
        rubric=rubric,
        template=template,
        labels=_parts(labels),
        fields=_parts(fields),
        scale=_scale(scale),
        columns=dict(map(_pair, column or ())),
        **models,
    )
    summary = _summary(created)
    if as_json:
        print_json(summary)
    else:
        _show(summary)


def _parts(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]


def _scale(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(-?\d{1,3})-(-?\d{1,3})", text.replace(" ", ""))):
        raise InputError(f"--scale takes the worst and the best grade, as in 0-4, not {text!r}.")
    return int(match[1]), int(match[2])


def _pair(text: str) -> tuple[str, str]:
    ours, equals, theirs = text.partition("=")
    if not equals:
        raise InputError(f"--column takes OURS=THEIRS, as in output=reply, not {text!r}.")
    return ours.strip(), theirs.strip()


def _summary(created: "Created") -> dict[str, Any]:
    criterion, labels, sample = created.criterion, created.labels, created.sample
    here = Path.cwd().resolve()
    summary: dict[str, Any] = {
        "criterion": criterion.name,
        **criterion.task.model_dump(),
        "files": [str(path.relative_to(here)) for path in created.files],
        "dataset": str(created.dataset.relative_to(here)),
        "items": len(labels.items) if labels else 0,
        "next": f"rubric-opt tune --criterion {criterion.name}",
    }
    if labels is None:
        judge = f"rubric-opt judge FILE --criterion {criterion.name} --out verdicts.jsonl"
        return summary | {"next": judge}
    ratings = [rating for item in labels.items for rating in item.ratings]
    return summary | {
        "rows": created.rows,
        "label_counts": created.label_counts,
        "with_rationale": sum(bool(item.rationales) for item in labels.items),
        "raters": len({rating.rater for rating in ratings} - {None}),
        "model_labelled": sum(rating.model_labelled for rating in ratings),
        "unlabelled": labels.unlabelled,
        "ties": [item.id for item in labels.ties],
        "columns": labels.columns,
        "other_columns": created.other_columns,
        "sample": sample
        and {
            **sample.fields,
            "label": criterion.label_name(sample.target),
            "rationale": next(iter(sample.rationales), None),
        },
        "notes": labels.notes,
        "not_ready": created.not_ready,
    }


def _show(summary: dict[str, Any]) -> None:
    from rubric_opt.cli.terminal import say

    if "rows" in summary:
        _show_labels(summary)
    scale, (passing, failing) = summary["scale"], summary["labels"]
    if scale:
        answers = f"a grade from {scale['low']} (worst) to {scale['high']}"
    elif (passing, failing) == ("pass", "fail"):
        answers = "pass or fail"
    else:
        answers = f"{passing} (pass) or {failing} (fail)"
    shown = [name for name in summary["fields"] if name in summary.get("columns", [name])]
    say(f"The judge sees {', '.join(shown)}, and answers {answers}.")
    say(f"Wrote {', '.join(summary['files'])}.")
    if "rows" not in summary:
        say(f"To tune it, put rows with those fields and a label in {summary['dataset']}.")
    elif summary["not_ready"]:
        say(f"{summary['not_ready']} Add them to {summary['dataset']}.", "yellow")
    say(f"\nNext: {summary['next']}", "bold")


def _show_labels(summary: dict[str, Any]) -> None:
    from rubric_opt.cli.terminal import print_table, say
    from rubric_opt.core.wording import counted

    counts = ", ".join(f"{label}: {n:,}" for label, n in summary["label_counts"].items())
    raters = f" by {counted(summary['raters'], 'rater')}" if summary["raters"] else ""
    say(
        f"Read {counted(summary['rows'], 'row')}{raters} as {counted(summary['items'], 'item')} "
        f"({counts}), {summary['with_rationale']:,} with a rationale.",
        "bold",
    )
    if summary["model_labelled"]:
        say(f"Model-labelled: {counted(summary['model_labelled'], 'rating')}.")
    for note in summary["notes"]:
        say(note)
    say()
    sample = summary["sample"] or {}
    print_table(
        ["Read as", "Your column", "Sample"],
        ([ours, theirs, _glimpse(sample.get(ours))] for ours, theirs in summary["columns"].items()),
    )
    say()
    if summary["other_columns"]:
        say(f"Kept, but not shown to the judge: {', '.join(summary['other_columns'])}.")
        meanings = {"input": "what the output responds to", "rationale": "the raters' reasons"}
        for ours, meaning in meanings.items():
            if ours not in summary["columns"] and ours in ("rationale", *summary["fields"]):
                say(
                    f"If one of them holds {meaning}, delete the files below and add "
                    f"--column {ours}=COLUMN.",
                    "yellow",
                )


def _glimpse(text: str | None) -> str:
    line = " ".join((text or "").split())
    return line if len(line) <= _SAMPLE_CHARACTERS else f"{line[:_SAMPLE_CHARACTERS]}..."
