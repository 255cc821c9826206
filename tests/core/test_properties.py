"""Properties of the pure core."""

import random

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from rubric_opt.core.comparison import compare
from rubric_opt.core.criterion import Criterion, Objective, Task
from rubric_opt.core.endpoint import Endpoint
from rubric_opt.core.item import Item
from rubric_opt.core.metrics import measure
from rubric_opt.core.pass_mark import fit_pass_mark
from rubric_opt.core.rubric import Edit, Rubric
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.core.verdict import Judged, Verdict
from rubric_opt.roles.judge import JudgeProgram

CRITERION = Criterion(name="any")
quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
scores = st.integers(0, 20).map(lambda n: n / 20)
rows = st.lists(st.tuples(st.booleans(), scores), min_size=4, max_size=30).filter(
    lambda rows: len({passed for passed, _ in rows}) == 2
)


def judged(rows, mark=0.5, group=str):
    return [
        Judged(Item(str(n), {}, float(passed), group(n)), Verdict(score, pass_mark=mark))
        for n, (passed, score) in enumerate(rows)
    ]


@quick
@given(rows)
def test_figures_match_scikit_learn_and_lie_in_their_intervals(rows):
    labels, values = zip(*rows, strict=True)
    result = measure(judged(rows), CRITERION)

    assert result.auc == pytest.approx(roc_auc_score(labels, values))
    expected = balanced_accuracy_score(labels, [value >= 0.5 for value in values])
    assert result.balanced_accuracy == pytest.approx(expected)
    assert result.objective == pytest.approx((3 * result.specificity + result.recall) / 4)
    assert result.reasoning_agreement is None
    for name, (low, high) in result.intervals.items():
        assert low - 1e-9 <= getattr(result, name) <= high + 1e-9


@quick
@given(rows)
def test_an_error_never_helps(rows):
    whole = measure(judged(rows), CRITERION)
    broken = measure(judged([(rows[0][0], None), *rows[1:]]), CRITERION)

    assert broken.errors == 1
    assert broken.balanced_accuracy <= whole.balanced_accuracy
    assert broken.auc <= whole.auc + 1e-9


@quick
@given(rows)
def test_a_fitted_mark_reaches_the_recall_floor_if_any_useful_mark_does(rows):
    def recall(mark):
        return measure(judged(rows, mark), CRITERION).recall

    values = sorted({score for _, score in rows})
    assume(len(values) > 1 and recall(values[1]) >= 0.8)

    assert recall(fit_pass_mark(judged(rows), Objective(), 0.5)) >= 0.8


@quick
@given(rows, scores)
def test_moving_the_mark_is_never_credited_to_the_wording(rows, mark):
    result = compare(judged(rows), judged(rows, mark))

    before, after = (measure(judged(rows, m), CRITERION).balanced_accuracy for m in (0.5, mark))
    assert (result.wording_gain, result.mark_gain) == (0, pytest.approx(after - before))


@quick
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=4, max_size=30))
def test_shifting_all_grades_is_never_credited_to_the_wording(rows):
    before, after = ([(grade / 4, n / 8 + shift) for grade, n in rows] for shift in (0.5, 0.25))

    result = compare(judged(before), judged(after), graded=True)

    assert (result.wording_gain, result.mark_gain) == (0, result.gain)


def test_a_graded_gain_is_split_between_skill_and_strictness():
    before = judged([(0, 0.75), (1, 0.75)] * 10)
    after = judged([(0, 0.25), (1, 0.75)] * 10)

    result = compare(before, after, graded=True)

    assert (result.wording_gain, result.mark_gain) == (3 / 16, 1 / 16)


def test_a_gain_within_one_group_proves_nothing():
    before = [(True, 0.9)] * 20 + [(False, 0.9)] * 20
    after = [(True, 0.9)] * 20 + [(False, 0.1)] * 20

    assert compare(judged(before), judged(after)).outcome == "improved"
    assert compare(judged(after), judged(before)).outcome == "worse"
    together = (judged(rows, group=lambda n: str(n // 20)) for rows in (before, after))
    assert compare(*together).outcome == "not_proven"


def test_each_further_winner_on_a_holdout_faces_a_higher_bar():
    before = judged([(True, 0.9)] * 10 + [(False, 0.9)] * 10)
    after = judged([(True, 0.9)] * 10 + [(False, 0.1)] * 5 + [(False, 0.9)] * 5)

    assert compare(before, after).outcome == "improved"
    second = compare(before, after, attempt=2)
    assert (second.outcome, second.alpha) == ("not_proven", 0.025)
    assert second.labels_needed > 0


def test_a_coin_flip_judge_made_more_lenient_is_seldom_called_improved():
    outcomes = []
    for seed in range(60):
        dice = random.Random(seed)
        rows = [(n >= 8, dice.random()) for n in range(40)]
        outcomes.append(compare(judged(rows), judged(rows, 0.25)).outcome)

    assert outcomes.count("improved") <= 3


@quick
@given(st.text(" \t\nab-", min_size=1).filter(str.strip), st.text(min_size=1).filter(str.strip))
def test_the_judge_is_sent_exactly_the_text_that_was_hashed(author_text, rule):
    edit = Edit(action="add", text=rule)
    original = Rubric(author_text=author_text)
    rubric = original.edited([edit])
    spec = JudgeSpec(
        criterion="any", task=Task(), rubric=rubric, endpoint=Endpoint(model="openai/m")
    )

    assert JudgeProgram(spec).request({}).system.startswith(f"{rubric.text}\n\n")
    assert rubric.edited([Edit(action="remove", rule=edit.rule_id)]) == original
    assert Rubric.model_validate_json(rubric.model_dump_json()) == rubric
