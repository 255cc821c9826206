"""What a tune finds, and what it never does, against a simulated judge."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from rubric_opt.releases.runs import load_run
from rubric_opt.releases.workspace import Workspace
from tests.support.server import Completion, error
from tests.support.world import (
    BLAME,
    DEFECTS,
    HIDDEN,
    JARGON,
    PROMISE,
    RUBRIC,
    RUDE,
    World,
    data_of,
    make_rows,
    role_of,
    rubric_of,
)


def sent(requests, role):
    return [body for body in requests if role_of(body) == role]


def add(text):
    return {"action": "add", "rule": None, "text": text}


def with_splits(rows):
    names = ["train"] * 3 + ["validation"] * 3 + ["holdout"] * 4
    return [row | {"split": names[number % 10]} for number, row in enumerate(rows)]


@pytest.mark.parametrize("optimizer", ["gepa", "mipro", "rart"])
def test_hidden_rules_are_recovered(tune, optimizer):
    result, requests = tune("--optimizer", optimizer)

    assert all(defect.rule in result["rubric"] for defect in HIDDEN)
    assert result["rubric"].startswith(RUBRIC)
    assert (result["outcome"], result["stop_reason"]) == ("improved", "targets_met")
    assert result["holdout"]["baseline"]["specificity"] < 0.5
    assert result["holdout"]["tuned"]["specificity"] == 1
    assert result["calls"]["total"] == len(requests) == len({json.dumps(r) for r in requests})
    assert Path(result["report"]).is_file()


def test_rules_found_one_at_a_time_add_up(tune):
    class OneAtATime(World):
        def rule_edits(self, body):
            return {"edits": super().rule_edits(body)["edits"][:1]}

    result, _ = tune(respond=OneAtATime())

    assert all(defect.rule in result["rubric"] for defect in HIDDEN)


@pytest.mark.parametrize("optimizer", ["gepa", "rart"])
def test_a_draft_that_the_judge_ignores_is_reworded_in_the_same_round(tune, optimizer):
    feeble = "Be wary of shop talk."

    class Feeble(World):
        def rule_edits(self, body):
            rules = {text: id_ for id_, text in data_of(body)["rubric"]["rules"].items()}
            change = {"action": "replace", "rule": rules[feeble]} if rules else {"text": feeble}
            edits = super().rule_edits(body)["edits"]
            return {"edits": [e | change if e["text"] == JARGON.rule else e for e in edits]}

    result, _ = tune("--rounds", 1, "--optimizer", optimizer, respond=Feeble())

    assert {rule["text"] for rule in result["rules"]} == {defect.rule for defect in HIDDEN}


def test_a_plain_lead_is_validated_on_a_sample_and_a_slight_one_on_everything(tune):
    def validated(rare_share):
        rows = with_splits(make_rows(200, defects=(JARGON, *[RUDE] * (rare_share - 1))))
        result, _ = tune(rows=rows)
        assert JARGON.rule in result["rubric"]
        return load_run(Workspace(), result["run_id"]).iterations[-1].validation.items

    assert (validated(2), validated(10)) == (32, 60)


def test_a_right_label_for_the_wrong_reason_is_shown_to_the_reflector_and_mended(tune):
    result, requests = tune(rows=make_rows(defects=(RUDE, BLAME)))

    cases = data_of(sent(requests, "rule_edits")[0])["cases"]
    shown = cases["both failed, but the judge gave the wrong reason"][0]
    assert (shown["people_said"], shown["judge_said"]) == ([BLAME.rationale], RUDE.rationale)
    before, after = result["holdout"]["baseline"], result["holdout"]["tuned"]
    assert before["specificity"] == after["specificity"] == 1
    assert before["reasoning_agreement"] < 0.7 < after["reasoning_agreement"] == 1
    assert (result["outcome"], result["comparison"]["basis"]) == ("improved", "reasons")


def test_a_copying_rule_is_sent_back_once_and_never_reaches_the_judge(tune):
    copying = f'Fail a reply that says "{JARGON.cue}"'

    class Copier(World):
        def rule_edits(self, body):
            reworded = "blocked" in data_of(body)
            return super().rule_edits(body) if reworded else {"edits": [add(copying)]}

    result, requests = tune(respond=Copier())

    assert not any("webhook" in rubric_of(body) for body in sent(requests, "verdict"))
    [blocked] = result["blocked_edits"]
    assert "webhook" in blocked["copied"]
    assert blocked["item_id"] in data_of(sent(requests, "rule_edits")[1])["blocked"][0]["problem"]
    assert JARGON.rule in result["rubric"]


def test_useless_and_harmful_rules_lose_the_race(tune):
    class Mixed(World):
        def rule_edits(self, body):
            extra = [add("Prefer a warm opening."), add("Fail whatever seems doubtful.")]
            return {"edits": extra + super().rule_edits(body)["edits"]}

        def verdict(self, body):
            if "doubtful" in rubric_of(body):
                return {"reason": "It seems doubtful.", "score": 0.1}
            return super().verdict(body)

    result, _ = tune(respond=Mixed())

    assert {rule["text"] for rule in result["rules"]} == {defect.rule for defect in HIDDEN}
    assert all(rule["fixed"] > 3 > rule["broke"] == 0 for rule in result["rules"])


def test_only_the_rubric_differs_between_the_baselines_requests_and_the_winners(tune):
    rows = with_splits(make_rows())
    result, requests = tune(rows=rows)

    sealed = next(row["output"] for row in rows if row["split"] == "holdout")
    pair = [body for body in sent(requests, "verdict") if data_of(body)["output"] == sealed]
    baseline, winner = sorted(pair, key=lambda body: len(rubric_of(body)))
    winner["messages"][0]["content"] = rubric_of(winner).replace(result["rubric"], RUBRIC)
    assert winner == baseline


@pytest.mark.parametrize("optimizer", ["gepa", "mipro"])
def test_flipping_every_holdout_label_changes_no_search_request_and_not_the_winner(tune, optimizer):
    rows = with_splits(make_rows(defects=DEFECTS))
    sealed = [row["output"] for row in rows if row["split"] == "holdout"]
    other = {"pass": "fail", "fail": "pass"}
    flipped = [r | {"label": other[r["label"]]} if r["output"] in sealed else r for r in rows]

    def search(rows):
        result, requests = tune("--optimizer", optimizer, rows=rows, respond=World(noise=0.08))
        texts = [json.dumps(body) for body in requests]
        end = min(n for n, text in enumerate(texts) if any(output in text for output in sealed))
        assert not sent(requests[end:], "rule_edits")
        return sorted(texts[:end]), result["identity"]

    assert search(rows) == search(flipped)


def test_a_judge_that_only_needed_another_mark_gets_no_credit_for_wording(tune):
    class Lenient(World):
        def verdict(self, body):
            failed = any(defect.cue in data_of(body)["output"] for defect in DEFECTS)
            return {"reason": "It is thin.", "score": 0.7 if failed else 0.9}

    result, _ = tune("--labels-only", respond=Lenient())

    assert (result["outcome"], result["rubric"], result["pass_mark"]) == ("improved", RUBRIC, 0.8)
    assert (result["comparison"]["wording_gain"], result["comparison"]["mark_gain"]) == (0, 0.5)


def test_a_search_that_finds_nothing_is_not_proven(tune):
    result, _ = tune(respond=World(learns=()))

    assert (result["outcome"], result["stop_reason"]) == ("not_proven", "no_proposals")
    assert result["rubric"] == RUBRIC


@pytest.mark.parametrize("optimizer", ["gepa", "mipro", "rart"])
def test_labels_only_shows_no_rationale_to_any_model(tune, optimizer):
    class FromTexts(World):
        def rule_edits(self, body):
            return {"edits": [add(d.rule) for d in HIDDEN if d.cue in json.dumps(data_of(body))]}

    result, requests = tune("--labels-only", "--optimizer", optimizer, respond=FromTexts())

    assert "people_said" not in json.dumps(requests)
    assert not sent(requests, "reason_match")
    assert result["outcome"] == "improved"
    assert result["holdout"]["tuned"]["reasoning_agreement"] is None
    assert any("--labels-only" in note for note in result["notes"])


def test_a_meta_judge_that_fails_its_check_measures_nothing(tune):
    class Agreeable(World):
        def reason_match(self, body):
            return {"why": "surely", "same": True}

    result, requests = tune(respond=Agreeable())

    assert result["holdout"]["tuned"]["reasoning_agreement"] is None
    assert any("32 of 64" in note for note in result["notes"])
    cases = data_of(sent(requests, "rule_edits")[0])["cases"]
    assert "both failed; check whether for the same reason" in cases


@pytest.mark.parametrize("optimizer", ["gepa", "mipro", "rart"])
def test_the_authors_text_is_locked_unless_rewriting_is_allowed(tune, optimizer):
    text = f"Decide whether the reply may go out. Fail rude ones. {PROMISE.rule}"

    class Rewriter(World):
        def rule_edits(self, body):
            return {"edits": [{"action": "replace", "rule": "author", "text": text}]}

    options = "--optimizer", optimizer, "--rounds", 1
    assert tune(*options, respond=Rewriter())[0]["rubric"] == RUBRIC
    assert tune(*options, "--rewrite", respond=Rewriter())[0]["rubric"] == text


def test_a_cut_off_reflection_is_discarded_and_logged(tune):
    class CutOff(World):
        def rule_edits(self, body):
            return Completion(json.dumps(super().rule_edits(body)), finish_reason="length")

    result, _ = tune(respond=CutOff())

    assert result["rubric"] == RUBRIC
    assert "cut off" in result["blocked_edits"][0]["message"]


def test_long_items_are_packed_to_a_small_reflectors_window(tune):
    class SmallWindow(World):
        def rule_edits(self, body):
            if len(body["messages"][1]["content"]) > 16_000:
                return error(400, "Too long.", code="context_length_exceeded")
            return super().rule_edits(body)

    rows = [row | {"input": row["input"] + " Please help." * 300} for row in make_rows(60)]
    result, requests = tune(respond=SmallWindow(), rows=rows)

    assert result["rules"]
    assert all(len(data_of(body)["input"]) > 3900 for body in sent(requests, "verdict"))


def test_an_unusable_reply_is_counted_apart_and_as_wrong(tune):
    class Garbled(World):
        def verdict(self, body):
            return (
                "I think it is fine."
                if "kettle" in data_of(body)["output"]
                else super().verdict(body)
            )

    rows = with_splits(make_rows())
    result, _ = tune(respond=Garbled(), rows=rows)

    garbled = [row for row in rows if row["split"] == "holdout" and "kettle" in row["output"]]
    tuned = result["holdout"]["tuned"]
    assert tuned["errors"] == len(garbled) > 0
    assert tuned["balanced_accuracy"] < 1


def test_a_graded_scale_is_tuned_on_the_size_and_direction_of_gaps(tune):
    grades = {RUDE: 0, PROMISE: 1, JARGON: 3}

    def grade(output, defects):
        return min([4, *(grades[defect] for defect in defects if defect.cue in output)])

    @dataclass
    class Grader(World):
        def verdict(self, body):
            known = [defect for defect in grades if defect.keyword in rubric_of(body)]
            return {"reason": "Graded.", "score": grade(data_of(body)["output"], known) / 4}

    rows = make_rows(defects=tuple(grades), fail_share=0.75)
    rows = [row | {"label": grade(row["output"], grades)} for row in rows]
    result, requests = tune(respond=Grader(), rows=rows, scale=(0, 4))

    cases = data_of(sent(requests, "rule_edits")[0])["cases"]["judge graded too high"]
    assert {case["judge_off_by"] for case in cases} == {"+3.0", "+1.0"}
    before, after = result["holdout"]["baseline"], result["holdout"]["tuned"]
    assert before["nmse"] > 5
    assert (after["nmse"], after["kappa"], result["outcome"]) == (0, 1, "improved")


def test_every_iteration_has_holdout_scores_and_the_last_is_the_winner(tune):
    result, _ = tune(respond=replace(World(), noise=0.05))

    record = load_run(Workspace(), result["run_id"])
    assert len(record.iterations) > 1
    assert all(iteration.holdout for iteration in record.iterations)
    assert record.iterations[-1].holdout == record.holdout_tuned


def test_too_few_labels_are_refused_with_the_counts(tune):
    result, requests = tune(rows=make_rows(40, fail_share=0.1), status=2)

    assert "36 labelled pass and 4 labelled fail" in result["error"]
    assert not requests
