"""Pass rate against retries. The gate is real; the generator and the judge are simulated.

python experiments/gate_retries.py

A draft has each of three defects by chance. The judge notices each one by chance, names one, and
sometimes fails a clean draft. One generator mends the named defect; the other starts afresh.
The curves follow from the chances below, and say nothing about any real model.
"""

import asyncio
import json
import logging
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

import typer
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from rubric_opt import Decision, Feedback, Gate  # noqa: E402
from tests.support.server import Answer, Body, ScriptedServer  # noqa: E402

DEFECTS = ("generic", "off-topic", "unsupported")
CHANCES = {
    "defect": 0.25,
    "judge_notices": 0.85,
    "judge_fails_clean_draft": 0.05,
    "revision_mends": 0.8,
    "revision_adds_defect": 0.03,
}
GENERATORS = {"revises from the reasons": True, "starts afresh": False}


def respond(body: Body) -> Answer:
    """The simulated judge. The same draft always gets the same verdict."""
    text = json.loads(body["messages"][-1]["content"])["output"]
    draw = random.Random(text)
    noticed = [d for d in json.loads(text)["defects"] if draw.random() < CHANCES["judge_notices"]]
    if noticed or draw.random() < CHANCES["judge_fails_clean_draft"]:
        return {"reason": draw.choice(noticed or DEFECTS), "score": 0.1}
    return {"reason": "", "score": 0.9}


async def serve(gate: Gate, seed: str, *, revises: bool) -> Decision:
    """One request, with a simulated generator."""
    draw = random.Random(seed)
    # Requests differ in how hard they are, so that the ones left over are the hard ones.
    hardness = draw.betavariate(1, 1 / CHANCES["defect"] - 1)

    def generate(feedback: Feedback | None) -> str:
        if feedback and revises:
            defects = set(json.loads(feedback.output)["defects"])
            if draw.random() < CHANCES["revision_mends"]:
                defects -= set(feedback.reasons.values())
            defects |= {d for d in DEFECTS if draw.random() < CHANCES["revision_adds_defect"]}
        else:
            defects = {defect for defect in DEFECTS if draw.random() < hardness}
        return json.dumps({"defects": sorted(defects), "wording": draw.random()})

    return await gate.arun(generate)


async def curve(gate: Gate, requests: int, retries: int, seed: int, *, revises: bool) -> list[Any]:
    """The figures for each limit on retries, read from one run at the highest."""
    work = (serve(gate, f"{seed} {number}", revises=revises) for number in range(requests))
    decisions = await asyncio.gather(*work)
    points = []
    for limit in range(retries + 1):
        served = [one for one in decisions if one and one.attempts <= limit + 1]
        flawed = sum(bool(json.loads(one.output)["defects"]) for one in served)
        drafts = sum(min(one.attempts, limit + 1) for one in decisions)
        points.append(
            {
                "retries": limit,
                "pass_rate": round(len(served) / requests, 4),
                "flawed_among_served": round(flawed / len(served), 4),
                "drafts_per_request": round(drafts / requests, 3),
            }
        )
    return points


def plot(curves: dict[str, list[Any]], path: Path) -> None:
    """Pass rate beside the share of served outputs that still have a defect."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    figure.suptitle("The gate with a simulated generator and judge")
    titles = {"pass_rate": "Requests served", "flawed_among_served": "Served with a defect"}
    for axes, (measure, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for name, points in curves.items():
            axes.plot([point[measure] for point in points], marker="o", label=name)
        axes.set(title=title, xlabel="retries allowed", ylim=(0, None))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(alpha=0.3)
    figure.axes[0].legend(title="The generator", loc="lower right")
    figure.savefig(path, dpi=110)


def main(
    requests: int = 2000,
    retries: int = 6,
    seed: int = 0,
    out: Path = ROOT / "experiments/results/gate_retries.json",
) -> None:
    """Save the curves as JSON, and as a PNG beside it."""
    logging.getLogger("rubric_opt").setLevel(logging.ERROR)
    with ScriptedServer(respond, record=False) as server, tempfile.TemporaryDirectory() as folder:
        settings = {"model": "openai/simulated", "base_url": server.url, "workspace": folder}
        with Gate("specificity", draft=True, retries=retries, **settings) as gate:
            curves = {
                name: asyncio.run(curve(gate, requests, retries, seed, revises=revises))
                for name, revises in GENERATORS.items()
            }
    setup = {"simulated": True, "requests": requests, "seed": seed, "chances": CHANCES}
    out.write_text(json.dumps(setup | {"curves": curves}, indent=2) + "\n", "utf-8")
    plot(curves, out.with_suffix(".png"))
    for name, points in curves.items():
        print(f"{name} (simulated):", *(f"{point['pass_rate']:.1%}" for point in points))


if __name__ == "__main__":
    typer.run(main)
