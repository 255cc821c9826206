"""A run in words and rows. The terminal, the report and MLflow all say it this way."""

from dataclasses import dataclass

from rubric_opt.core.run import Case, RunRecord
from rubric_opt.core.scores import LOWER_IS_BETTER
from rubric_opt.core.usage import Usage
from rubric_opt.core.wording import counted

OUTCOME_NAMES = {"improved": "Improved", "not_proven": "Not proven", "worse": "Worse"}
STOP_REASONS = {
    "targets_met": "the targets were met",
    "no_gain": "rounds stopped paying",
    "no_proposals": "the Reflector had no more edits to try",
    "max_rounds": "it reached its last round",
    "budget": "it reached the budget",
    "no_search": "one given rubric was scored",
}
_FIGURES = {
    "balanced_accuracy": ("Balanced accuracy", "mean of the next two"),
    "specificity": ("Specificity", "labelled fails that it fails"),
    "recall": ("Recall", "labelled passes that it passes"),
    "reasoning_agreement": ("Reasoning agreement", "fails caught for the same reason"),
    "auc": ("AUC", "ranking, whatever the pass mark"),
    "nmse": ("NMSE", "squared gap in grades; lower is better"),
    "kappa": ("Kappa", "agreement beyond chance"),
    "error_rate": ("No usable reply", "counted as wrong"),
}
_BINARY = ("balanced_accuracy", "specificity", "recall", "reasoning_agreement", "auc", "kappa")
_GRADED = ("nmse", "kappa", "auc")


@dataclass(frozen=True)
class Figure:
    """One measure on the holdout, before and after."""

    name: str
    title: str
    meaning: str
    before: float | None
    after: float | None
    before_interval: tuple[float, float] | None
    after_interval: tuple[float, float] | None

    @property
    def change(self) -> str:
        """After minus before; empty where either is unmeasured."""
        if self.before is None or self.after is None:
            return ""
        return signed(self.after - self.before, _decimals(self.name))

    @property
    def direction(self) -> str:
        """`better`, `worse`, or empty where no change shows."""
        if not self.change.startswith(("+", "-")):
            return ""
        return "better" if (self.change[0] == "-") == (self.name in LOWER_IS_BETTER) else "worse"


def figures(record: RunRecord) -> list[Figure]:
    """The measures that suit the criterion, the deciding one first."""
    before, after = record.holdout_baseline, record.holdout_tuned
    names = [*(_GRADED if record.tuned.task.scale else _BINARY)]
    if before.errors or after.errors:
        names.append("error_rate")
    return [
        Figure(
            name,
            *_FIGURES[name],
            getattr(before, name),
            getattr(after, name),
            before.intervals.get(name),
            after.intervals.get(name),
        )
        for name in names
    ]


def number(value: float | None, name: str = "") -> str:
    """A measure's value, to as many places as it deserves."""
    return "not measured" if value is None else f"{value:.{_decimals(name)}f}"


def span(interval: tuple[float, float] | None, name: str = "") -> str:
    """A measure's interval; empty where it has none."""
    return "–".join(number(end, name) for end in interval or ())


def signed(value: float, decimals: int = 2) -> str:
    """A change, with no sign if it rounds to nothing."""
    return f"{value:+.{decimals}f}" if round(value, decimals) else f"{0:.{decimals}f}"


def baseline_name(record: RunRecord) -> str:
    """What the run was compared with."""
    version = record.baseline_version
    return "the author's rubric" if version is None else f"version {version}"


def unchanged(record: RunRecord) -> bool:
    """Whether the run ended with the judge that it began with."""
    return record.tuned.identity == record.baseline.identity


def outcome_sentence(record: RunRecord) -> str:
    """What the holdout says, for a reader who knows no statistics."""
    comparison, lead = record.comparison, figures(record)[0]
    who = "the model-made labels" if record.data.model_labelled else "your raters"
    move = (
        f"{'NMSE' if lead.name == 'nmse' else 'balanced accuracy'} went from "
        f"{number(lead.before, lead.name)} to {number(lead.after, lead.name)} "
        f"on {counted(record.holdout_tuned.items, 'held-out item')}"
    )
    if unchanged(record):
        return f"No edit beat {baseline_name(record)}, so the judge is unchanged."
    if comparison.outcome == "worse":
        return f"The new judge agrees with {who} less than {baseline_name(record)} does: {move}."
    if comparison.outcome == "improved" and comparison.basis == "reasons":
        return (
            f"The new judge gives the same reason as {who} more often than "
            f"{baseline_name(record)} does, by {(comparison.reason_gain or 0) * 100:.0f} points "
            f"among the items that both fail; {move}."
        )
    if comparison.outcome == "improved":
        return f"The new judge agrees with {who} better than {baseline_name(record)} does: {move}."
    if comparison.labels_needed:
        return (
            f"The gain could be chance: {move}. "
            f"About {comparison.labels_needed:,} more labels would settle it."
        )
    return f"The new judge is not shown to beat {baseline_name(record)}: {move}."


def gain_sentence(record: RunRecord) -> str:
    """The size of the gain, and how much of it is skill rather than strictness."""
    comparison = record.comparison
    strictness = "a shift of all grades" if record.tuned.task.scale else "the pass mark"
    low, high = (gain_size(record, end) for end in comparison.gain_interval)
    return (
        f"{gain_name(record)} {gain_size(record, comparison.gain)} "
        f"(95% interval {low} to {high}): "
        f"{gain_size(record, comparison.wording_gain)} from the {skill_source(record)}, "
        f"{gain_size(record, comparison.mark_gain)} from strictness ({strictness})."
    )


def gain_name(record: RunRecord) -> str:
    """What the gain is measured in."""
    return "Fall in NMSE" if record.tuned.task.scale else "Gain"


def gain_size(record: RunRecord, gain: float) -> str:
    """A gain, or a part of one, in those units."""
    return signed(100 * gain, 1) if record.tuned.task.scale else signed(gain)


def skill_source(record: RunRecord) -> str:
    """What a gain that is not mere strictness is owed to."""
    return "model and wording" if model_change(record) else "wording"


def significance_sentence(record: RunRecord) -> str:
    """The test, and how often this holdout has been used."""
    comparison = record.comparison
    use = (
        "the first winner tried on this holdout"
        if comparison.attempt == 1
        else f"winner number {comparison.attempt} on this holdout, so the bar is higher"
    )
    chance = "p < 0.001" if comparison.p_value < 0.001 else f"p = {comparison.p_value:.3f}"
    return f"Paired test for a gain: {chance}, needing {comparison.alpha:.2g}; this is {use}."


def model_change(record: RunRecord) -> str | None:
    """Old judge against new, where the run changed the model."""
    old, new = record.baseline.endpoint.model, record.tuned.endpoint.model
    return None if old == new else f"The model changes from {old} (before) to {new} (after)."


def ceiling_sentence(record: RunRecord) -> str | None:
    """How well the raters agree with each other, where several rated the same items."""
    if record.data.rater_agreement is None:
        return None
    return (
        f"One rater agrees with the others at {number(record.data.rater_agreement)} balanced "
        "accuracy; a judge cannot be expected to do much better."
    )


def dollars(usage: Usage) -> str:
    """What was spent, where the price is known."""
    if usage.cost is None:
        return "price unknown"
    return f"${usage.cost:,.{4 if 0 < usage.cost < 0.01 else 2}f}"


def cost_sentence(record: RunRecord) -> str:
    """Calls, tokens, dollars and time."""
    usage = record.total_usage
    cached = f" (and {usage.cached_calls:,} from the cache)" if usage.cached_calls else ""
    time = f"{record.seconds:.0f} s" if record.seconds < 120 else f"{record.seconds / 60:.0f} min"
    tokens = counted(usage.tokens, "token")
    return f"{counted(usage.calls, 'call')}{cached}, {tokens}, {dollars(usage)}, {time}."


def holdout_changes(record: RunRecord) -> dict[str, list[tuple[Case, Case]]]:
    """The holdout items that the new judge `broke`, has `still wrong` or `fixed`."""
    groups: dict[str, list[tuple[Case, Case]]] = {"broke": [], "still wrong": [], "fixed": []}
    for pair in record.holdout_cases:
        before, after = (case.kind in ("correct", "unchecked_reason") for case in pair)
        if not (before and after):
            groups["fixed" if after else "broke" if before else "still wrong"].append(pair)
    return groups


def _decimals(name: str) -> int:
    return 1 if name == "nmse" else 2
