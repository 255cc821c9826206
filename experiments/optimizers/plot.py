"""Holdout error against tokens."""

from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from experiments.optimizers.contest import OURS
from experiments.optimizers.tables import Arms, steps, total_tokens


def plot(arms: Arms, title: str, path: Path) -> None:
    """A line for each tool's best so far, and a dot for its final judge at its whole cost."""
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots()
    for tool, runs in arms.items():
        tokens, errors = zip(*steps(runs), strict=True)
        spent = fmean(map(total_tokens, runs))
        ends = [*tokens, max(tokens[-1], spent)], [*errors, errors[-1]]
        [line] = axes.step(*ends, where="post", label=tool, linewidth=2.5 if tool == OURS else 1.2)
        axes.plot(spent, errors[-1], "o", color=line.get_color())
    if "floor" in runs[0]:
        floor = fmean(run["floor"] for run in runs)
        axes.axhline(floor, color="grey", linestyle=":", label="every true rule")
    axes.set(title=title, ylabel="Holdout balanced error of the best so far", ylim=(0, None))
    axes.set_xlabel("Tokens (dots: the mean for a whole run, our holdout test included)")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(loc="outside right upper")
    figure.savefig(path, dpi=120)
