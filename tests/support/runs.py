"""Made-up run records, for tests of what is done with a run once it exists."""

import uuid
from datetime import UTC, datetime
from typing import Any

from rubric_opt.core.endpoint import Endpoint
from rubric_opt.core.rubric import Edit
from rubric_opt.core.run import Case, DataSummary, Iteration, Rejection, RuleEvidence, RunRecord
from rubric_opt.core.scores import Comparison, Outcome, Scores
from rubric_opt.core.usage import Usage
from rubric_opt.releases import signoff
from rubric_opt.releases.judges import current_judge
from rubric_opt.releases.log import Release
from rubric_opt.releases.runs import save_run
from rubric_opt.releases.workspace import Workspace

NAME = "specificity"
SEALED = "A sealed holdout sentence."
ENDPOINT = Endpoint(model="openai/judge-a", base_url="http://127.0.0.1:9/v1")
HOSTILE = (
    "</div></td><script>document.title='ran'</script><img src=pixel.png> [bold]{{ 7*7 }} "
    '"quoted" & 具体的 \x1b[2J'
)


def scores(specificity: float, recall: float = 0.9) -> Scores:
    shares = {
        "specificity": specificity,
        "recall": recall,
        "balanced_accuracy": (specificity + recall) / 2,
        "reasoning_agreement": specificity - 0.2,
        "auc": (specificity + 1) / 2,
    }
    return Scores(
        items=100,
        fails=50,
        errors=0,
        **shares,
        objective=specificity,
        kappa=specificity + recall - 1,
        nmse=None,
        error_rate=0,
        mean_score=0.5,
        intervals={name: (share - 0.1, min(1, share + 0.07)) for name, share in shares.items()},
    )


def case(text: str, kind: Any = "correct") -> Case:
    return Case(
        id="item-1",
        kind=kind,
        fields={"output": text},
        label="vague",
        rationales=(f"Only praise: {text}",),
        score=0.2,
        reason=f"Too short: {text}",
    )


def made_up_run(
    workspace: Workspace,
    rule: str = "Fail praise that names nothing in the film.",
    outcome: Outcome = "improved",
    text: str = "A stunning, unforgettable masterpiece.",
    **changes: Any,
) -> RunRecord:
    """A run that adds one rule to the workspace's current rubric."""
    current = current_judge(workspace, NAME, {})
    baseline = current.spec.model_copy(update={"endpoint": ENDPOINT})
    edit = Edit(action="add", text=rule)
    rubric = baseline.rubric.edited([edit])
    usage = Usage(calls=300, prompt_tokens=60_000, completion_tokens=9000, cost=0.02)
    blocked = Rejection(edit=Edit(action="add", text=text), check="phrase", message=f"Has {text}")
    before, after = scores(0.4), scores(0.8)
    record = RunRecord(
        run_id=uuid.uuid4().hex,
        criterion=NAME,
        created_at=datetime.now(UTC),
        seconds=42,
        optimizer="gepa",
        settings={"seed": 0},
        data=DataSummary(
            source=f"{NAME}.jsonl",
            fingerprint="0123456789abcdef",
            sizes={"train": 75, "validation": 75, "holdout": 100},
            holdout_keys=tuple("abcd"),
            rater_agreement=0.93,
        ),
        author_text=current.program.rubric.text,
        baseline=baseline,
        baseline_version=current.version.number if current.version else None,
        tuned=baseline.with_rubric(rubric),
        stop_reason="no_gain",
        holdout_baseline=before,
        holdout_tuned=after,
        comparison=Comparison(
            outcome=outcome,
            gain=0.2,
            gain_interval=(0.11, 0.29),
            wording_gain=0.15,
            mark_gain=0.05,
            p_value=0.004,
            alpha=0.025,
            attempt=1,
            labels_needed=120 if outcome == "not_proven" else None,
        ),
        iterations=(
            Iteration(
                step=0,
                rubric=baseline.rubric,
                validation=scores(0.45),
                holdout=before,
                usage=Usage(calls=150),
            ),
            Iteration(
                step=1,
                rubric=rubric,
                validation=scores(0.85),
                holdout=after,
                usage=Usage(calls=200),
                focus=(case(text, "missed_fail"),),
                proposed=(edit,),
                rejections=(blocked,),
            ),
        ),
        rules=(
            RuleEvidence(
                rule=rubric.rules[-1],
                rationales=(f"Only praise: {text}",),
                tried_on=40,
                fixed=(case(text),) * 2,
                broke=(case(text, "false_fail"),),
            ),
        ),
        wrong_reasons=(case(text, "wrong_reason"),),
        holdout_cases=((case(SEALED, "missed_fail"), case(SEALED)),),
        usage={"judge": usage, "reflector": Usage(calls=2, prompt_tokens=4000, cost=0.01)},
        notes=(),
    )
    return record.model_copy(update=changes)


def saved_run(workspace: Workspace, *args: Any, **changes: Any) -> RunRecord:
    """A made-up run, stored as if it had been tuned."""
    record = made_up_run(workspace, *args, **changes)
    save_run(workspace, record)
    return record


def make_live(workspace: Workspace, record: RunRecord) -> Release:
    """Promote the run in the files alone, without waiting for MLflow."""
    plan = signoff.plan_promotion(workspace, record, None)
    return signoff.promote(workspace, plan, "release-lead", None, None)
