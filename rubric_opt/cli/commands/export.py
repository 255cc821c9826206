"""`rubric-opt export`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from rubric_opt.cli.options import CriterionOption, JsonOption, command

app = typer.Typer()


@command(app)
def export(
    target: Annotated[str, typer.Argument(metavar="promptfoo|mlflow|dspy", help="The tool.")],
    criterion: CriterionOption,
    out: Annotated[Path, typer.Option(help="A folder; for promptfoo, a .yaml file will do.")],
    draft: Annotated[
        bool, typer.Option("--draft", help="With no live version, export the author's rubric.")
    ] = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="promptfoo: judge in Python, not with llm-rubric.")
    ] = False,
    data: Annotated[str | None, typer.Option(help="promptfoo: write these rows as tests.")] = None,
    as_json: JsonOption = False,
    **models: Any,
) -> None:
    """Write the live judge for promptfoo, MLflow or DSPy."""
    from rubric_opt.cli.terminal import note, print_json, say, short
    from rubric_opt.workflows.export.export import export as run

    result = run(target, criterion, out, draft=draft, exact=exact, data=data, **models)
    judge, path = result.judge, str(short(result.path))
    for sentence in result.notes:
        note(sentence)
    if as_json:
        print_json(
            {
                "target": target,
                "path": path,
                "criterion": criterion,
                "version": judge.version,
                "signed": judge.signed,
                "model": judge.spec.endpoint.model,
                "identity": judge.spec.identity,
                "notes": result.notes,
            }
        )
        return
    uses = {
        "promptfoo": f"promptfoo eval -c {shlex.quote(path)}{'' if data else ' -t YOUR_TESTS'}",
        "mlflow": f"mlflow models serve -m {shlex.quote(path)} --env-manager local",
        "dspy": f"dspy.load({path!r}, allow_pickle=True)",
    }
    say(f"Exported {judge.title} to {path}.", "bold")
    say("It keeps judging as this version; export again after a promotion or a rollback.")
    say(f"\n  {uses[target]}")
