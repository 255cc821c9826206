"""After the winner is fixed: unseal the holdout, test, and write the run's record."""

import uuid
from collections import Counter
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial

from more_itertools import unique_everseen

from rubric_opt.core.comparison import compare
from rubric_opt.core.item import SPLITS, fingerprint
from rubric_opt.core.metrics import measure
from rubric_opt.core.run import DataSummary, RunRecord
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.core.verdict import Judged
from rubric_opt.core.wording import counted
from rubric_opt.models.client import Client
from rubric_opt.monitoring.raters import panel_of, rater_agreement, rater_gap
from rubric_opt.releases.runs import holdout_use
from rubric_opt.roles.meta_judge import meta_endpoint
from rubric_opt.tuning.cases import as_case
from rubric_opt.tuning.search import Search
from rubric_opt.workflows.tune_setup import Setup


def conclude(setup: Setup, search: Search, client: Client, started: datetime) -> RunRecord:
    """Score the baseline, the winner and each iteration's best on the holdout."""
    problem, assessor, baseline = setup.problem, search.assessor, setup.baseline
    criterion, task = problem.criterion, problem.criterion.task
    tuned = problem.start.with_rubric(search.leader.rubric)
    holdout = _judge_holdout(setup, search, client, tuned)
    before, after = holdout[baseline], holdout[tuned]
    score = partial(measure, criterion=criterion, reasons=assessor.reasons)
    scores = {spec.rubric: score(judged) for spec, judged in holdout.items() if spec != baseline}
    scores.setdefault(baseline.rubric, score(before))

    data = _summary(setup)
    first = search.iterations[0].rubric
    refitted = problem.start.with_rubric(first) == baseline.with_rubric(
        baseline.rubric.with_mark(first.pass_mark)
    )
    comparison = compare(
        before,
        after,
        graded=task.scale is not None,
        reasons=assessor.reasons,
        attempt=holdout_use(setup.workspace, criterion.name, data.holdout_keys, tuned.identity),
        refitted_mark=first.pass_mark if refitted else None,
    )
    on_train = [*search.on_train(tuned.rubric), *search.on_train(first)]
    wrong_reasons = (as_case(one, task) for one in on_train if one.wrong_reason)
    searched = search.stop_reason != "no_search"
    return RunRecord(
        run_id=uuid.uuid4().hex,
        criterion=criterion.name,
        created_at=started,
        seconds=(datetime.now(UTC) - started).total_seconds(),
        optimizer=problem.settings.optimizer if searched else "manual",
        settings=_settings(setup),
        data=data,
        author_text=setup.current.program.rubric.author_text,
        baseline=baseline,
        baseline_version=setup.current.number,
        tuned=tuned,
        stop_reason=search.stop_reason or "no_search",
        holdout_baseline=score(before),
        holdout_tuned=scores[tuned.rubric],
        comparison=comparison,
        rater_gap=rater_gap(after),
        iterations=tuple(
            one.model_copy(update={"holdout": scores.get(one.rubric)}) for one in search.iterations
        ),
        rules=tuple(search.evidence[r] for r in tuned.rubric.rules if r in search.evidence),
        wrong_reasons=tuple(unique_everseen(wrong_reasons, key=lambda case: case.id)),
        holdout_cases=tuple(
            (as_case(old, task), as_case(new, task)) for old, new in zip(before, after, strict=True)
        ),
        usage=client.usage(),
        notes=(*setup.notes, *_caveats(setup, search, [*before, *after])),
    )


def _judge_holdout(
    setup: Setup, search: Search, client: Client, tuned: JudgeSpec
) -> dict[JudgeSpec, list[Judged]]:
    """The two judges that decide, and the earlier bests too if the budget reaches."""
    start, deciding = setup.problem.start, [setup.baseline, tuned]
    specs = [*deciding, *(start.with_rubric(one.rubric) for one in search.iterations)]
    distinct = unique_everseen(specs, key=lambda spec: (spec.rubric.text, spec.task, spec.endpoint))
    if not client.affords(client.worst_case(setup.forecast.on_holdout(list(distinct)))):
        texts = {spec.rubric.text for spec in deciding if spec.endpoint == start.endpoint}
        specs = [*deciding, *(spec for spec in specs if spec.rubric.text in texts)]
    results = search.assessor.assess([(spec, setup.holdout) for spec in specs])
    return dict(zip(specs, results, strict=True))


def _summary(setup: Setup) -> DataSummary:
    sizes = Counter(item.split for item in setup.items)
    return DataSummary(
        source=setup.source,
        fingerprint=fingerprint(setup.items),
        sizes={split: sizes[split] for split in SPLITS},
        holdout_keys=tuple(item.key for item in setup.holdout),
        rater_agreement=rater_agreement(setup.items),
        model_labelled=any(r.model_labelled for item in setup.items for r in panel_of(item)),
    )


def _settings(setup: Setup) -> dict[str, str | int | float | bool | None]:
    problem, meta = setup.problem, setup.problem.meta_endpoint
    weights = {f"objective_{name}": value for name, value in problem.criterion.objective}
    return {
        **asdict(problem.settings),
        **weights,
        "data": setup.data,
        "max_learned_characters": problem.criterion.max_learned_characters,
        "reflector_model": problem.options.endpoint("reflector").model,
        "meta_model": meta.model if meta else None,
        "meta_base_url": problem.options.meta_base_url,
    }


def _caveats(setup: Setup, search: Search, on_holdout: list[Judged]) -> list[str]:
    problem = setup.problem
    why_not = meta_endpoint(problem.options, problem.criterion, problem.train)[1]
    if problem.settings.labels_only:
        why_not = "Reasoning agreement was not measured: --labels-only hides the rationales."
    caveats = [search.assessor.distrust if problem.meta_endpoint else why_not]
    if not search.leader.reaches_floor(problem.criterion):
        caveats.append(
            f"No candidate reached the recall floor of {problem.criterion.objective.recall_floor:g}"
            " on train, so the winner was chosen by balanced accuracy."
        )
    if errors := [one.verdict.error for one in on_holdout if one.verdict.error]:
        caveats.append(
            f"{counted(len(errors), 'holdout verdict')} had no usable reply, and counted as wrong "
            f"(the first: {errors[0]})."
        )
    return [caveat for caveat in caveats if caveat]
