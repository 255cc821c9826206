"""How often the drift alarm sounds in simulated weeks, with the judge unchanged and worse.

python experiments/drift_alarms.py [--weeks N] [--out FILE]

Each week, three raters who are right 90% of the time label 300 items. Their errors and the
judge's are independent, and the judge is as good as a rater unless a setting says otherwise.
No model is called.
"""

import json
import random
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Annotated

import typer

from rubric_opt.core.item import Item, Rating
from rubric_opt.core.shares import share_interval
from rubric_opt.core.verdict import Judged, Verdict
from rubric_opt.monitoring.drift import Reading, Standard, read_week
from rubric_opt.monitoring.raters import rater_gap
from rubric_opt.monitoring.sampling import Cell, draw

RESULTS = Path(__file__).parent / "results" / "drift_alarms.json"
ITEMS, RATERS, RATER_ACCURACY = 300, 3, 0.9
LOSS = 0.1
NEW_SHARE = 0.2
TRAFFIC = 3000


@dataclass(frozen=True)
class Setting:
    """One way of running the weekly check."""

    fail_share: float
    stratified: bool = False
    """Whether the week is drawn as `sample` draws it, rather than at random."""
    weighted: bool = True
    signed_holdout: int | None = None
    """The size of the holdout whose gap was signed off; None holds the judge to a gap of zero."""
    accuracy: float = RATER_ACCURACY
    """The judge's, before any loss."""


SETTINGS = {
    "random sample, half fail": Setting(0.5),
    "random sample, a fifth fail": Setting(0.2),
    "stratified sample, a fifth fail": Setting(0.2, stratified=True),
    "the same, with the weights ignored": Setting(0.2, stratified=True, weighted=False),
    "signed on 100 items": Setting(0.5, signed_holdout=100),
    "signed on 400 items": Setting(0.5, signed_holdout=400),
    "an 80% judge, signed on 100 items": Setting(0.5, signed_holdout=100, accuracy=0.8),
    "an 80% judge, signed on 400 items": Setting(0.5, signed_holdout=400, accuracy=0.8),
}


def traffic(
    rng: random.Random, size: int, fail_share: float, accuracy: float
) -> list[tuple[Cell, bool]]:
    """For each output, what the gate did with it and whether it is truly good."""
    rows = []
    for _ in range(size):
        good = rng.random() >= fail_share
        served = good == (rng.random() < accuracy)
        rows.append((Cell("served" if served else "dropped", rng.random() < NEW_SHARE), good))
    return rows


def rated(rng: random.Random, rows: list[tuple[Cell, bool]]) -> list[Judged]:
    """The rows with the panel's ratings."""
    judged = []
    for number, (cell, good) in enumerate(rows):
        scores = [float(good == (rng.random() < RATER_ACCURACY)) for _ in range(RATERS)]
        ratings = tuple(Rating(score, rater=f"rater-{n}") for n, score in enumerate(scores))
        item = Item(str(number), {}, median(scores), str(number), ratings=ratings)
        judged.append(Judged(item, Verdict(float(cell.stratum == "served"))))
    return judged


def week(rng: random.Random, setting: Setting, accuracy: float) -> list[Reading]:
    """One check. Each has a sign-off of its own, from before any loss."""
    rows = traffic(rng, TRAFFIC if setting.stratified else ITEMS, setting.fail_share, accuracy)
    weights = dict.fromkeys(map(str, range(ITEMS)), 1.0)
    if setting.stratified:
        drawn, _ = draw(((row[0], row) for row in rows), ITEMS, rng.getrandbits(32))
        rows = [one.row for one in drawn]
        if setting.weighted:
            weights = {str(number): 1 / one.chance for number, one in enumerate(drawn)}
    signed_gap = None
    if size := setting.signed_holdout:
        signed_gap = rater_gap(rated(rng, traffic(rng, size, setting.fail_share, setting.accuracy)))
    new = {str(number) for number, (cell, _) in enumerate(rows) if cell.new}
    return read_week(rated(rng, rows), Standard.of_raters(signed_gap), weights, new)


def alarm_rates(setting: Setting, accuracy: float, weeks: int) -> dict[str, object]:
    """The share of weeks with an alarm, and with the judge under the paper's band."""
    rng = random.Random(0)
    alarms = under_band = 0
    for _ in range(weeks):
        readings = week(rng, setting, accuracy)
        alarms += any(one.alarm for one in readings)
        under_band += any(one.judge < one.band for one in readings if one.scope == "all")
    return {
        "alarm": alarms / weeks,
        "interval": [round(end, 3) for end in share_interval(alarms, weeks)],
        "under_the_papers_band": under_band / weeks,
    }


def main(
    weeks: Annotated[int, typer.Option(min=1, help="For each setting and judge.")] = 1000,
    out: Annotated[Path, typer.Option(help="Where the results go.")] = RESULTS,
) -> None:
    """Print and store the false-alarm and detection rates of each setting."""
    results = {}
    for name, setting in SETTINGS.items():
        fine, worse = (alarm_rates(setting, setting.accuracy - loss, weeks) for loss in (0, LOSS))
        results[name] = {"judge_unchanged": fine, "judge_10_points_worse": worse}
        print(f"{name}: false alarms {fine['alarm']:.1%}, caught {worse['alarm']:.1%}", flush=True)
    design = {"weeks": weeks, "items": ITEMS, "raters": RATERS, "rater_accuracy": RATER_ACCURACY}
    document = {"format": 1, "simulated": True, **design, "settings": results}
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
