"""Simulated raters, and the files that they work on."""

import csv
import json
import random
from pathlib import Path

from openpyxl import load_workbook

from tests.support.world import DEFECTS

CRITERION = ("--criterion", "support")
RATERS = ("rater-1", "rater-2", "rater-3")


def write_jsonl(path, rows) -> str:
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return str(path)


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def by_panel(rows, slips=0.0, raters=RATERS):
    """Each row once for every rater, who gives the wrong label in a share of them."""
    dice, other = random.Random(0), {"pass": "fail", "fail": "pass"}
    return [
        row
        | {"rater": rater, "label": other[row["label"]] if dice.random() < slips else row["label"]}
        for row in rows
        for rater in raters
    ]


def rate(row):
    """What the simulated team makes of a row."""
    reasons = [defect.rationale for defect in DEFECTS if defect.cue in row["output"]]
    return {"label": "fail", "rationale": reasons[0]} if reasons else {"label": "pass"}


def fill_in(path, answer=rate):
    """Type `answer(row)` into each row of an xlsx sheet."""
    book = load_workbook(path)
    header, *rows = book.active.iter_rows()
    for cells in rows:
        by_name = {title.value: cell for title, cell in zip(header, cells, strict=True)}
        for name, value in answer({name: cell.value for name, cell in by_name.items()}).items():
            by_name[name].value = value
    book.save(path)
