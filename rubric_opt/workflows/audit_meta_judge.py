"""Auditing the Meta-Judge on reason pairs that people labelled."""

import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rubric_opt.core.errors import InputError
from rubric_opt.core.shares import Interval, share_interval
from rubric_opt.data.cells import as_json
from rubric_opt.data.files import write_atomically
from rubric_opt.data.reason_pairs import ReasonPair, read_reason_pairs
from rubric_opt.data.rows import Source, source_name
from rubric_opt.data.sheets import write_sheet
from rubric_opt.monitoring.guidance import PAIR_GUIDANCE
from rubric_opt.releases.judges import current_judge
from rubric_opt.releases.workspace import Workspace
from rubric_opt.roles.assessor import Assessor
from rubric_opt.roles.meta_judge import TRUSTED_ACCURACY, MetaJudge
from rubric_opt.workflows.counted_client import OnProgress, counted_client
from rubric_opt.workflows.labels import load_labels
from rubric_opt.workflows.sheet_files import audit_sheet

MIN_PAIRS = 10


@dataclass(frozen=True)
class PairSheet:
    """Reason pairs that are ready to be labelled."""

    criterion: str
    pairs: int
    sheet: Path
    notes: list[str]


@dataclass(frozen=True)
class MetaAudit:
    """How the Meta-Judge did on labelled pairs."""

    criterion: str
    model: str
    pairs: int
    accuracy: float
    interval: Interval
    one_answer_accuracy: float
    """What always giving the commoner answer would score."""
    same_found: float | None
    different_found: float | None
    errors: int
    trusted: bool
    saved: Path | None
    """Where the pairs now stand in for the bundled ones."""
    notes: list[str]


def write_reason_pairs(
    criterion: str,
    *,
    data: Source | None = None,
    out: str | Path | None = None,
    size: int = 50,
    workspace: str | Path = ".",
    on_progress: OnProgress | None = None,
    **models: Any,
) -> PairSheet:
    """Write a sheet of people's reasons beside the judge's. The holdout stays out of it."""
    home = Workspace(workspace)
    current = current_judge(home, criterion, models)
    path = audit_sheet(home, out, f"{criterion}-reason-pairs")
    fails = [
        item
        for item in load_labels(home, current.program, data).items
        if item.rationales and not item.passed and item.split != "holdout"
    ]
    # The judge will pass some of them.
    fails = random.Random(0).sample(fails, min(len(fails), 4 * size))
    with counted_client(home, current.options, len(fails), on_progress) as client:
        assessor, jobs = Assessor(client.ask), [(current.spec, fails)]
        assessor.judge(jobs)
        [judged] = assessor.explain(jobs, lambda one: one.agreed_fail)
    rows = [
        {
            "id": one.item.id,
            "output": one.item.fields[current.program.criterion.judged_field],
            "human_reason": one.item.rationales[0],
            "judge_reason": one.verdict.reason,
        }
        for one in judged
        if one.agreed_fail and one.verdict.reason.strip()
    ][:size]
    if not rows:
        raise InputError(
            f"There are no reasons to pair: {len(fails)} fails outside the holdout have a "
            "rationale, and the judge explained none as a fail. Add rationales, or tune first."
        )
    write_sheet(path, rows, choices={"same": ["yes", "no"]}, guidance=PAIR_GUIDANCE)
    return PairSheet(criterion, len(rows), path, list(current.notes))


def audit_meta_judge(
    criterion: str,
    pairs: Source,
    *,
    workspace: str | Path = ".",
    on_progress: OnProgress | None = None,
    **models: Any,
) -> MetaAudit:
    """Score the Meta-Judge on these pairs and any saved before, and make them its check."""
    home = Workspace(workspace)
    options, own = current_judge(home, criterion, models).options, home.own_reason_pairs(criterion)
    endpoint = options.endpoint("meta_judge")
    if not (given := read_reason_pairs(pairs, root=home.root)):
        raise InputError(
            f"{source_name(pairs)} has no labelled pair; write yes or no under `same`."
        )
    earlier = read_reason_pairs(own) if own.is_file() else []
    by_text = {(p.output, p.human_reason, p.judge_reason): p for p in [*earlier, *given]}
    labelled, meta = list(by_text.values()), MetaJudge(endpoint)
    with counted_client(home, options, len(labelled), on_progress) as client:
        replies = client.ask(meta.check_requests(labelled))
    check, answers = meta.check(labelled, replies), list(map(meta.read, replies))
    same = sum(pair.same for pair in labelled)
    one_answer = check.commonest / check.pairs

    notes = [f"{len(earlier)} pairs that were saved earlier are included."] * bool(earlier)
    unfit = None
    if check.pairs < MIN_PAIRS:
        unfit = f"a check needs at least {MIN_PAIRS}"
    elif TRUSTED_ACCURACY <= check.accuracy <= one_answer:
        rarer = "no" if 2 * same > check.pairs else "yes"
        unfit = f"always giving one answer would do as well; add pairs whose answer is {rarer}"
    if unfit:
        notes.append(f"These pairs were not saved, and the present check stays: {unfit}.")
    else:
        write_atomically(own, "".join(f"{as_json(asdict(pair))}\n" for pair in labelled))
    return MetaAudit(
        criterion=criterion,
        model=endpoint.model,
        pairs=check.pairs,
        accuracy=check.accuracy,
        interval=share_interval(check.right, check.pairs),
        one_answer_accuracy=one_answer,
        same_found=_found(labelled, answers, same=True),
        different_found=_found(labelled, answers, same=False),
        errors=answers.count(None),
        trusted=check.trusted and not unfit,
        saved=None if unfit else own,
        notes=notes,
    )


def _found(
    pairs: Sequence[ReasonPair], answers: Sequence[bool | None], *, same: bool
) -> float | None:
    own = [answer for pair, answer in zip(pairs, answers, strict=True) if pair.same == same]
    return own.count(same) / len(own) if own else None
