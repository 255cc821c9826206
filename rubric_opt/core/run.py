"""The stored record of one run: all that review, the report and MLflow show."""

from datetime import datetime
from typing import Literal

from rubric_opt.core.endpoint import Role
from rubric_opt.core.item import Split
from rubric_opt.core.record import Record
from rubric_opt.core.rubric import Edit, Rubric, Rule
from rubric_opt.core.scores import Comparison, Outcome, Scores
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.core.usage import Usage

CaseKind = Literal[
    "missed_fail",
    "false_fail",
    "too_high",
    "too_low",
    "wrong_reason",
    "unchecked_reason",
    "correct",
]
StopReason = Literal["targets_met", "no_gain", "no_proposals", "max_rounds", "budget", "no_search"]


class Case(Record):
    """A labelled item with what one judge made of it."""

    id: str
    kind: CaseKind
    fields: dict[str, str]
    label: str
    rationales: tuple[str, ...]
    score: float | None
    reason: str


class Rejection(Record):
    """An edit that the guardrails blocked."""

    edit: Edit
    check: str
    """Which guardrail, such as `name` or `length`."""
    message: str
    """One sentence, naming the copied text and its item where there is one."""
    copied: str | None = None
    item_id: str | None = None


class Iteration(Record):
    """One round of the search. Step 0 is the starting point."""

    step: int
    rubric: Rubric
    """The best rubric so far."""
    validation: Scores
    holdout: Scores | None = None
    """Scored once the winner was fixed; None if the budget did not reach."""
    usage: Usage
    """The search's, up to the end of this round."""
    focus: tuple[Case, ...] = ()
    proposed: tuple[Edit, ...] = ()
    """The edits that passed the guardrails and were raced."""
    rejections: tuple[Rejection, ...] = ()


class RuleEvidence(Record):
    """Why a rule is in the rubric, from training items alone."""

    rule: Rule
    rationales: tuple[str, ...]
    tried_on: int
    """How many items it was tried on, alone or with the other rules of its round."""
    fixed: tuple[Case, ...]
    broke: tuple[Case, ...]


class DataSummary(Record):
    """The labels that a run used."""

    source: str
    fingerprint: str
    sizes: dict[Split, int]
    holdout_keys: tuple[str, ...]
    """Short hashes of the holdout's texts, to count its uses."""
    rater_agreement: float | None = None
    """One rater's balanced accuracy against the others: a ceiling for any judge."""
    model_labelled: bool = False


class RunRecord(Record):
    """One tune, or one rubric scored for a reviewer."""

    format: Literal[1] = 1
    run_id: str
    criterion: str
    created_at: datetime
    seconds: float
    optimizer: str
    """`gepa`, `mipro` or `rart`; `manual` for a reviewer's own edit."""
    settings: dict[str, str | int | float | bool | None]
    """Safe to log: no key is ever among them."""
    data: DataSummary
    author_text: str
    """What rubric.md said, so that a later revision of it can be told from a rewrite."""
    baseline: JudgeSpec
    baseline_version: int | None
    """The version that was live; None for the author's rubric."""
    tuned: JudgeSpec
    stop_reason: StopReason
    holdout_baseline: Scores
    holdout_tuned: Scores
    comparison: Comparison
    rater_gap: dict[str, float] | None = None
    """Tuned judge minus rater on the holdout, in specificity and recall, given 3+ raters."""
    iterations: tuple[Iteration, ...]
    rules: tuple[RuleEvidence, ...]
    wrong_reasons: tuple[Case, ...]
    """Training items that the baseline or the winner failed for the wrong reason."""
    holdout_cases: tuple[tuple[Case, Case], ...]
    """Each holdout item before and after. Reading them unseals the holdout."""
    usage: dict[Role, Usage]
    notes: tuple[str, ...]
    """Plain sentences: what could not be measured, and other caveats."""

    @property
    def outcome(self) -> Outcome:
        """`improved`, `not_proven` or `worse`."""
        return self.comparison.outcome

    @property
    def total_usage(self) -> Usage:
        """All roles together."""
        return Usage.total(self.usage.values())
