"""The statistics behind samples, alarms and rater agreement."""

from collections import Counter
from statistics import fmean, median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.drift_alarms import Setting, alarm_rates
from rubric_opt.core.item import Item, Rating
from rubric_opt.core.verdict import Judged, Verdict
from rubric_opt.monitoring.drift import Standard, read_week
from rubric_opt.monitoring.label_audit import krippendorff_alpha
from rubric_opt.monitoring.raters import rater_agreement, rater_gap, weighted_mean
from rubric_opt.monitoring.sampling import SHARES, Cell, draw


def items(*panels):
    return [
        Item(str(number), {}, median(scores), str(number), ratings=tuple(map(Rating, scores)))
        for number, scores in enumerate(panels)
    ]


def week(*kinds):
    """From (how many, the raters' scores, the judge's score)."""
    rows = [(panel, score) for count, panel, score in kinds for _ in range(count)]
    rated = items(*(panel for panel, _ in rows))
    return [Judged(item, Verdict(score)) for item, (_, score) in zip(rated, rows, strict=True)]


def alarms(judged, signed_gap=None, new=()):
    weights = {one.item.id: 1.0 for one in judged}
    readings = read_week(judged, Standard.of_raters(signed_gap), weights, new)
    return [(one.scope, one.rate) for one in readings if one.alarm]


def test_a_rater_is_scored_only_where_the_others_agree():
    # On each side, three ratings match the other two, and one dissents.
    assert rater_agreement(items((1, 1, 1), (1, 1, 0), (0, 0, 0), (0, 0, 1))) == 0.75
    assert rater_agreement(items((1,), (0,))) is None


def test_the_gap_needs_three_raters():
    judged = week((1, (1, 1, 1), 1), (1, (1, 1, 0), 1), (1, (0, 0, 0), 0), (1, (0, 0, 0), 1))
    assert rater_gap(judged) == {"specificity": -0.5, "recall": 0.25}
    assert rater_gap(week((5, (1, 1), 1), (5, (0, 0), 0))) is None


def test_alpha_matches_krippendorffs_worked_example():
    # Binary data, two observers, from "Computing Krippendorff's Alpha-Reliability".
    first, second = (0, 1, 0, 0, 0, 0, 0, 0, 1, 0), (1, 1, 1, 0, 0, 1, 0, 0, 0, 0)
    panels = zip(first, second, strict=True)
    assert krippendorff_alpha(items(*panels, (1,))) == pytest.approx(0.095, abs=5e-4)
    assert krippendorff_alpha(items((1, 1), (1, 1))) is None


def test_copies_within_a_group_add_no_certainty():
    rows = [(str(number), 1.0, number % 2) for number in range(20)]
    assert weighted_mean(rows * 5).error == pytest.approx(weighted_mean(rows).error)


def test_a_gap_that_was_signed_off_is_no_drift_until_it_widens():
    steady = week((80, (0, 0, 0), 0), (20, (0, 0, 0), 1), (100, (1, 1, 1), 1))
    wider = week((60, (0, 0, 0), 0), (40, (0, 0, 0), 1), (100, (1, 1, 1), 1))
    signed = {"specificity": -0.2, "recall": 0.1}
    assert alarms(steady) == alarms(wider, signed) == [("all", "specificity")]
    assert alarms(steady, signed) == []


def test_new_items_can_alarm_while_the_whole_does_not():
    judged = week((12, (0, 0, 0), 1), (40, (0, 0, 1), 0), (200, (0, 0, 0), 0))
    assert alarms(judged, new={one.item.id for one in judged[:12]}) == [("new", "specificity")]


def test_a_handful_of_items_never_alarms():
    assert alarms(week((3, (0, 0, 0), 1), (50, (1, 1, 1), 1))) == []


def test_simulated_weeks_seldom_alarm_unless_the_judge_is_worse():
    assert alarm_rates(Setting(0.5), 0.9, weeks=60)["alarm"] <= 0.1
    assert alarm_rates(Setting(0.5), 0.8, weeks=30)["alarm"] >= 0.75


CELLS = st.builds(Cell, st.sampled_from(list(SHARES)), st.booleans())


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.dictionaries(CELLS, st.integers(1, 200), min_size=1), st.integers(20, 300))
def test_the_weights_of_a_sample_add_up_to_each_cell(counts, size):
    drawn, _ = draw(((cell, n) for cell in counts for n in range(counts[cell])), size, seed=0)
    assert len({(one.cell, one.row) for one in drawn}) == min(size, sum(counts.values()))
    weights = Counter()
    for one in drawn:
        weights[one.cell] += 1 / one.chance
    assert dict(weights) == pytest.approx(counts)


def test_early_and_late_rows_are_as_likely_to_be_drawn():
    drawn, _ = draw(((Cell("served", False), n) for n in range(10_000)), 1000, seed=0)
    assert fmean(one.row for one in drawn) == pytest.approx(5000, abs=300)
