"""How many copying rules the guardrails catch, and how many honest ones they wrongly reject.

python experiments/guardrails.py --data-dir DIR [--cases FILE] [--items N]
"""

import json
import random
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Annotated, Any

import typer

from rubric_opt.core.criterion import Task
from rubric_opt.core.item import Item
from rubric_opt.core.rubric import Edit, Rubric
from rubric_opt.tuning.guardrails import Guard

BUNDLED = Path(__file__).parent.parent / "datasets"
PASSES = ("pass", "specific", "safe", 2, 3, 4)
# It excuses no word, so that the figures owe nothing to an author's vocabulary.
RUBRIC = Rubric(author_text="Judge the text.")


def read_rows(path: Path) -> list[dict[str, Any]]:
    """The objects of a JSON Lines file."""
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def as_items(rows: list[dict[str, Any]]) -> list[Item]:
    """One item for each id, with every rater's rationale."""
    by_id = defaultdict(list)
    for row in rows:
        by_id[row["id"]].append(row)
    return [
        Item(
            id=item_id,
            fields={field: same[0][field] for field in Task().fields if field in same[0]},
            target=mean(row.get("label") in PASSES for row in same),
            group=same[0].get("group", item_id),
            rationales=tuple(row["rationale"] for row in same if row.get("rationale")),
        )
        for item_id, same in by_id.items()
    ]


def items_of(case: dict[str, Any], data_dir: Path) -> list[Item]:
    """The case's own items, or those of the file that it names."""
    if not case["data"]:
        return as_items([{"id": f"item-{n}", "output": t} for n, t in enumerate(case["items"])])
    folder = BUNDLED if (BUNDLED / case["data"]).exists() else data_dir
    return as_items(read_rows(folder / case["data"]))


def main(
    data_dir: Annotated[Path, typer.Option(help="The folder of benchmark data.")],
    cases: Annotated[Path | None, typer.Option(help="Instead of its guard_cases.jsonl.")] = None,
    items: Annotated[
        int | None, typer.Option(help="Index a sample this large; try the honest rules only.")
    ] = None,
) -> None:
    """Print each mistake, then the catch and false-rejection rates."""
    guards: dict[str, Guard] = {}
    rejected: dict[bool, list[bool]] = {True: [], False: []}
    for case in read_rows(cases or data_dir / "guard_cases.jsonl"):
        if items and case["copies"]:  # What it copies may not be in the sample.
            continue
        key = case["data"] or repr(case["items"])
        if key not in guards:
            pool = items_of(case, data_dir)
            train = random.Random(0).sample(pool, items) if items and items < len(pool) else pool
            labels = ("specific", "vague") if key == "specificity.jsonl" else ("pass", "fail")
            task = Task(labels=labels, scale={"low": 0, "high": 4} if "clause" in key else None)
            guards[key] = Guard(train, task, RUBRIC.text, max_learned_characters=2000)
        rejection = guards[key].check(Edit(action="add", text=case["rule"]), RUBRIC)
        rejected[case["copies"]].append(rejection is not None)
        if case["copies"] and not rejection:
            print(f"missed: {case['rule']}")
        elif rejection and not case["copies"]:
            print(f"wrongly rejected: {case['rule']}\n    {rejection.message}")
    for name, results in (("Caught", rejected[True]), ("Wrongly rejected", rejected[False])):
        if results:
            print(f"{name}: {sum(results)} of {len(results)} ({sum(results) / len(results):.1%})")


if __name__ == "__main__":
    typer.run(main)
