"""Checking the live judge against a week of people's ratings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from rubric_opt.core.errors import InputError
from rubric_opt.core.item import Item
from rubric_opt.core.metrics import measure
from rubric_opt.core.verdict import Judged
from rubric_opt.core.wording import counted
from rubric_opt.data.labels import labels_in, read_sheets
from rubric_opt.data.rows import Source
from rubric_opt.monitoring.drift import (
    MIN_GROUPS,
    DriftCheck,
    Reading,
    ScoreShift,
    Standard,
    read_week,
    reasoning_agreement,
)
from rubric_opt.monitoring.raters import PANEL, RATES, is_tied, panel_of
from rubric_opt.monitoring.sample_key import Weighting, weighting
from rubric_opt.releases.judges import CurrentJudge, current_judge
from rubric_opt.releases.log import Version
from rubric_opt.releases.runs import load_run
from rubric_opt.releases.workspace import Workspace
from rubric_opt.roles.assessor import Assessor
from rubric_opt.tracking.drift import Logged, log_check
from rubric_opt.tracking.store import warm_up
from rubric_opt.tuning.cases import as_case
from rubric_opt.workflows.append import Appended, append_ratings, label_file
from rubric_opt.workflows.assessors import assessor_for
from rubric_opt.workflows.counted_client import OnProgress, counted_client
from rubric_opt.workflows.labels import load_labels


@dataclass(frozen=True)
class Checked:
    """A check, where it was recorded, and what became of the week's ratings."""

    check: DriftCheck
    logged: Logged
    appended: Appended | None


def check_drift(
    criterion: str,
    rated: Source,
    *,
    append: bool = False,
    workspace: str | Path = ".",
    on_progress: OnProgress | None = None,
    **models: Any,
) -> Checked:
    """Judge the rated items afresh, and hold the judge to the raters' level.

    `rated` is one file, or a list with a sheet for each rater. `append` adds the ratings to the
    criterion's labels afterwards.
    """
    home = Workspace(workspace)
    current = current_judge(home, criterion, models)
    as_signed = current.criterion
    if append:
        label_file(home, current.program)
    sheets = read_sheets(rated, as_signed, root=home.root)
    labels, source = labels_in(sheets, as_signed), ", ".join(sheet.name for sheet in sheets)
    week, drawn = [*labels.items, *labels.ties], weighting(home, sheets, as_signed)
    on_panel = [item for item in week if len(panel_of(item)) >= PANEL]
    has_panel = 2 * len(on_panel) >= len(week)
    _require_enough(on_panel if has_panel else week, source)
    holdout = _holdout(home, current, has_panel)

    warm_up(home)
    spec, expected = current.spec, len(week) + len(holdout)
    with counted_client(home, current.options, expected, on_progress, fresh=True) as client:
        assessor, why_not = assessor_for(home, current, client, week)
        [judged] = assessor.assess([(spec, week)])
        # An assessor of its own, since the week's ids may clash with the labels'.
        [fixed] = Assessor(client.ask).judge([(spec, holdout)])

    standard = _standard(current, has_panel, fixed)
    readings = read_week(judged, standard, drawn.weights, drawn.new)
    decided = [one for one in judged if not is_tied(one.item)]
    shift = _score_shift(current.version, fixed)
    notes = [*current.notes, *labels.notes, *_caveats(current, standard, readings, drawn, shift)]
    if errors := sum(one.verdict.passed is None for one in judged):
        notes.append(f"{counted(errors, 'item')} got no usable verdict, which counts as wrong.")
    if shift and shift.alarm and current.signed:
        notes += _set_cache_aside(home, spec.identity)
    check = DriftCheck(
        criterion=criterion,
        created_at=datetime.now(UTC),
        source=source,
        version=current.number,
        signed=current.signed,
        identity=spec.identity,
        items=len(week),
        errors=errors,
        basis=standard.basis,
        readings=tuple(readings),
        reasoning_agreement=(
            reasoning_agreement(decided, drawn.weights) if assessor.reasons else None
        ),
        score_shift=shift,
        let_through=tuple(
            as_case(one, spec.task) for one in decided if one.verdict and not one.item.passed
        ),
        notes=(*notes, *filter(None, [why_not, assessor.distrust])),
    )
    logged = log_check(home, check)
    return Checked(check, logged, append_ratings(home, current.program, week) if append else None)


def _require_enough(items: Sequence[Item], source: str) -> None:
    if not items:
        raise InputError(f"{source} has no ratings yet; fill in its `label` column, and save it.")
    groups = {(item.passed, item.group) for item in items if not is_tied(item)}
    sizes = Counter(passed for passed, _ in groups)
    if max(sizes[True], sizes[False]) < MIN_GROUPS:
        raise InputError(
            f"A drift check needs {MIN_GROUPS} passes or {MIN_GROUPS} fails, each from its own "
            f"group, and {source} has {sizes[True]} and {sizes[False]}; rate more items."
        )


def _holdout(home: Workspace, current: CurrentJudge, has_panel: bool) -> list[Item]:
    """The items that were signed on; for a judge never signed, the labels' if they are needed."""
    if current.version:
        return _signed_holdout(home, current, current.version)
    if has_panel:
        return []
    try:
        return _labelled_holdout(home, current)
    except InputError as error:
        raise InputError(
            f"With fewer than {PANEL} raters and no signed version, the judge can only be held to "
            f"its results on the criterion's labels. {error}"
        ) from error


def _signed_holdout(home: Workspace, current: CurrentJudge, version: Version) -> list[Item]:
    with suppress(InputError):
        cases = [after for _, after in load_run(home, version.run_id).holdout_cases]
        # Only their scores are used, so they need no labels.
        return [Item(case.id, case.fields, 0, case.id) for case in cases]
    with suppress(InputError):  # Runs stay out of git, but a clone has the labels.
        keys = version.holdout_keys.split()
        signed = set(keys)
        holdout = [item for item in _labelled_holdout(home, current) if item.key in signed]
        return holdout if len(holdout) == len(keys) else []
    return []


def _labelled_holdout(home: Workspace, current: CurrentJudge) -> list[Item]:
    items = load_labels(home, current.program, save=False).items
    return [item for item in items if item.split == "holdout"]


def _standard(current: CurrentJudge, has_panel: bool, fixed: Sequence[Judged]) -> Standard:
    if has_panel:
        return Standard.of_raters(current.version.rater_gap if current.version else None)
    if current.version:
        return Standard.of_scores("sign_off", current.version.holdout)
    return Standard.of_scores("labels", measure(fixed, current.program.criterion))


def _score_shift(version: Version | None, fixed: Sequence[Judged]) -> ScoreShift | None:
    scores = [one.verdict.score for one in fixed if one.verdict.score is not None]
    if version is None or version.holdout.mean_score is None or not scores:
        return None
    return ScoreShift(items=len(scores), signed=version.holdout.mean_score, now=fmean(scores))


def _set_cache_aside(home: Workspace, identity: str) -> list[str]:
    """Otherwise the next `tune` would take the old model's replies for the new one's."""
    aside = home.cache.with_name(f"cache-of-{identity}")
    if aside.exists() or not home.cache.exists():
        return []
    home.cache.rename(aside)
    return [f"The cache holds the earlier model's replies, so it was moved to {aside}."]


def _caveats(
    current: CurrentJudge,
    standard: Standard,
    readings: Sequence[Reading],
    drawn: Weighting,
    shift: ScoreShift | None,
) -> Iterator[str]:
    if not standard.relative:
        earlier = "at sign-off" if current.version else "on the criterion's own holdout"
        yield (
            f"There are fewer than {PANEL} raters, so the judge is compared with its figures "
            f"{earlier}. A stricter or noisier rater will look like drift."
        )
    if not drawn.from_key:
        yield "The file has no `sample` column, so it is taken as a plain random sample."
    tested = {(one.scope, one.rate) for one in readings if one.floor is not None}
    for scope in ("all", "new") if any(one.scope == "new" for one in readings) else ("all",):
        if untested := [rate for rate in RATES if (scope, rate) not in tested]:
            yield (
                f"Not tested on {scope} items, for lack of {MIN_GROUPS} with that label: "
                f"{' and '.join(untested)}."
            )
    if current.version and shift is None:
        yield (
            "A change of model was not looked for: the signed holdout could not be judged, or "
            f"run {current.version.run_id[:8]} is not here and the labels have changed since."
        )
