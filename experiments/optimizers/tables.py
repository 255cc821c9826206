"""Each part's results as Markdown. Figures are means over seeds, ± their standard error."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from experiments.optimizers.contest import OURS, Result
from rubric_opt.core.shares import share_interval
from rubric_opt.core.statistics import standard_error

Arms = Mapping[str, Sequence[Result]]
_LATER_VERDICTS = 10_000


def total_tokens(run: Result) -> int:
    """The search's, and the holdout test's if the tool makes one."""
    return int(run["search_tokens"] + run["test_tokens"])


def error_at(run: Result, tokens: float) -> float:
    """The holdout error of the tool's best so far, had it been stopped there."""
    return float([error for spent, error in run["curve"] if spent <= tokens][-1])


def steps(runs: Sequence[Result]) -> list[tuple[int, float]]:
    """The mean error at each count of tokens where it changes."""
    counts = sorted({spent for run in runs for spent, _ in run["curve"]})
    return [(spent, fmean(error_at(run, spent) for run in runs)) for spent in counts]


def contest(arms: Arms) -> str:
    """Holdout balanced error and tokens, then ours against each peer."""
    rows = []
    for tool, runs in arms.items():
        row = {
            "Tool": tool,
            "Error at the start": _spread(run["curve"][0][1] for run in runs),
            "Final error": _spread(run["curve"][-1][1] for run in runs),
            "Search tokens": _whole(run["search_tokens"] for run in runs),
            "Holdout test tokens": _whole(run["test_tokens"] for run in runs),
            "Total tokens": _whole(map(total_tokens, runs)),
            "Proposals": _whole(run["tried"] for run in runs),
        }
        if "verdict_tokens" in runs[0]:
            row["Verdicts"] = _whole(run["counts"].get("verdict_calls", 0) for run in runs)
            row["Tokens a later verdict"] = _whole(run["verdict_tokens"] for run in runs)
            row[f"Total with {_LATER_VERDICTS:,} verdicts"] = _whole(
                total_tokens(run) + _LATER_VERDICTS * run["verdict_tokens"] for run in runs
            )
        rows.append(row)
    first = next(iter(arms.values()))
    notes = [
        f"{words}: {fmean(run[key] for run in first):.3f}."
        for key, words in [
            ("floor", "Error of a judge that is told every true rule"),
            ("word_count_auc", "AUC of the word count alone"),
        ]
        if key in first[0]
    ]
    duels = [
        _duel(arms[OURS], tool, runs) for tool, runs in arms.items() if OURS in arms.keys() - {tool}
    ]
    return "\n\n".join([_markdown(rows), *notes, *([_markdown(duels)] if duels else [])])


def _duel(ours: Sequence[Result], tool: str, theirs: Sequence[Result]) -> dict[str, str]:
    pairs = list(zip(ours, theirs, strict=True))

    def falls(budgets: Sequence[float]) -> str:
        both = (
            fmean(
                run["curve"][0][1] - error_at(run, b) for run, b in zip(runs, budgets, strict=True)
            )
            for runs in (ours, theirs)
        )
        return " / ".join(f"{fall:.3f}" for fall in both)

    goal, spent = steps(theirs)[-1][1], fmean(map(total_tokens, theirs))
    needed = next((tokens for tokens, error in steps(ours) if error <= goal), None)
    tested = (needed or 0) + fmean(run["test_tokens"] for run in ours)
    return {
        "Peer": tool,
        "Its final error minus ours": _spread(
            b["curve"][-1][1] - a["curve"][-1][1] for a, b in pairs
        ),
        "Fall in error at our search tokens, ours / its": falls([r["search_tokens"] for r in ours]),
        "At our total tokens": falls(list(map(total_tokens, ours))),
        "At its tokens": falls(list(map(total_tokens, theirs))),
        "Share of its tokens that we need for its final error": (
            "not reached"
            if needed is None
            else f"{needed / spent:.0%}; {tested / spent:.0%} with the test"
        ),
    }


def timed(arms: Arms) -> str:
    """Wall time. Ours includes the holdout test, MLflow and the report."""
    ours = fmean(run["seconds"] for run in arms[OURS]) if OURS in arms else None
    return _markdown(
        [
            {"Tool": tool, "Seconds": _spread((run["seconds"] for run in runs), digits=1)}
            | (
                {"Ours as a share": f"{ours / fmean(r['seconds'] for r in runs):.0%}"}
                if ours
                else {}
            )
            for tool, runs in arms.items()
        ]
    )


def null(arms: Arms) -> str:
    """How often a gain is claimed where there is none."""
    rows = []
    for labels, runs in arms.items():
        outcomes = Counter(run["outcome"] for run in runs)
        low, high = share_interval(outcomes["improved"], len(runs))
        rows.append(
            {
                "Labels": labels,
                "Winner differs from the start": f"{fmean(run['changed'] for run in runs):.0%}",
                "`improved`": f"{outcomes['improved'] / len(runs):.1%}",
                "95% interval": f"{low:.1%} to {high:.1%}",
                "`worse`": f"{outcomes['worse'] / len(runs):.1%}",
            }
        )
    return _markdown(rows)


def ablation(arms: Arms) -> str:
    """With rationales and without, scored alike."""
    figures = "start_error", "error", "start_reasoning_agreement", "reasoning_agreement"
    return _markdown(
        [
            {"Tuned on": arm}
            | {
                name.replace("_", " ").capitalize(): _spread(run[name] for run in runs)
                for name in figures
            }
            | {"Search tokens": _whole(run["search_tokens"] for run in runs)}
            for arm, runs in arms.items()
        ]
    )


def growth(arms: Arms) -> str:
    """Time and memory of `tune`, by the number of labelled items."""
    return _markdown(
        [
            {
                "Items": size,
                "Seconds": _spread((run["seconds"] for run in runs), digits=1),
                "Peak MB": _whole(run["peak_mb"] for run in runs),
                "Total tokens": _whole(map(total_tokens, runs)),
            }
            for size, runs in arms.items()
        ]
    )


def _spread(values: Iterable[float], digits: int = 3) -> str:
    known = list(values)
    error = f" ± {standard_error(known):.{digits}f}" if len(known) > 1 else ""
    return f"{fmean(known):.{digits}f}{error}"


def _whole(values: Iterable[float]) -> str:
    return f"{fmean(values):,.0f}"


def _markdown(rows: Sequence[Mapping[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
