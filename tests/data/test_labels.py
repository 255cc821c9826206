"""Columns, label words, raters and groups."""

import json

import pytest

from rubric_opt.core.criterion import Criterion, Scale
from rubric_opt.core.errors import InputError
from rubric_opt.data.labels import read_labels, read_outputs
from rubric_opt.data.limits import MAX_ITEM_CHARACTERS, MAX_LABEL_ROWS
from rubric_opt.data.reason_pairs import ReasonPair, read_reason_pairs

GRADED = {"scale": Scale(low=1, high=5)}


def read(rows, **settings):
    return read_labels(rows, Criterion(name="helpful", **settings))


def rated(*labels, **columns):
    return [
        {"id": "a", "output": "x", "label": label, "rationale": f"why {n}"} | columns
        for n, label in enumerate(labels)
    ]


def test_usual_names_are_recognised_in_any_spelling():
    row = {"Prompt": "q", " Response ": "a", "Human Label": "no", "CRITIQUE": "c", "Annotator": 3}
    (item,) = read([row | {"score": 1, "source_label": "bad"}]).items
    assert item.fields == {"input": "q", "output": "a"}
    assert (item.passed, item.rationales, item.ratings[0].rater) == (False, ("c",), "3")


def test_two_candidates_for_the_output_need_a_mapping():
    rows = [{"answer": "gold", "response": "given", "label": 1}]
    with pytest.raises(InputError, match="could be the output: 'answer', 'response'"):
        read(rows)
    assert read(rows, columns={"output": "response"}).items[0].fields["output"] == "given"


def test_a_file_with_our_names_reads_despite_a_mapping():
    (item,) = read(rated("fail"), columns={"output": "blurb", "label": "ok"}).items
    assert item.fields == {"input": "", "output": "x"}


def test_grouping_by_the_question_still_shows_it_to_the_judge():
    rows = [{"question": "q", "answer": answer, "label": 1} for answer in "ab"]
    items = read(rows, columns={"group": "question"}).items
    assert [(item.fields["input"], item.group) for item in items] == [("q", "q")] * 2


def test_an_extra_field_is_shown_and_must_be_there():
    fields = ("input", "context", "output")
    (item,) = read(rated(1, contexts=["一", "b"]), fields=fields).items
    assert item.fields["context"] == '["一", "b"]'
    with pytest.raises(InputError, match="no 'context' column"):
        read(rated(1), fields=fields)


@pytest.mark.parametrize(
    "settings",
    [
        {"fields": ("output", "critique")},
        {"fields": ("output", "verdict")},
        {"columns": {"input": "Critique"}},
        {"columns": {"output": "critique"}},
        {"columns": {"input": "source_label"}},
        {"columns": {"input": "other", "rationale": "other"}},
        {"fields": ("output", "other"), "columns": {"label": "other", "output": "answer"}},
    ],
)
def test_the_answer_never_reaches_the_judge(settings):
    rows = [{"answer": "a", "verdict": 0, "critique": "c", "source_label": "s", "other": "no"}]
    criterion = Criterion(name="helpful", **settings)
    for reader in (read_labels, lambda *given: list(read_outputs(*given))):
        with pytest.raises(InputError, match="judge may never see"):
            reader(rows, criterion)


def test_comments_can_be_judged_once_they_are_declared_no_rationale():
    rows = [{"comment": "First!", "label": "fail"}]
    (item,) = read(rows, columns={"output": "comment", "rationale": ""}).items
    assert (item.fields["output"], item.rationales) == ("First!", ())


def test_a_judges_verdicts_are_not_taken_for_peoples_labels():
    with pytest.raises(InputError, match="no 'label' column"):
        read([{"output": "a", "criterion": "c", "pass": True, "score": 1.0, "reason": "r"}])


def test_a_row_without_a_label_does_not_fall_back_on_another_column():
    labels = read([{"output": "a", "label": "fail"}, {"output": "b", "score": 1}])
    assert (len(labels.items), labels.unlabelled) == (1, 1)
    assert labels.notes == ["Skipped 1 row with no label, from the list row 2."]


@pytest.mark.parametrize(
    ("passing", "failing"),
    [
        ("PASS", " Fail "),
        ("Yes", "no."),
        (True, False),
        ("TRUE", "false"),
        (1, 0.0),
        ("1.0", "0"),
        ("Specific", "VAGUE"),
        ("ｐａｓｓ", "👎"),
    ],
)
def test_labels_are_read_in_any_usual_words(passing, failing):
    rows = [{"output": "a", "label": passing}, {"output": "b", "label": failing}]
    assert [item.target for item in read(rows, labels=("specific", "vague")).items] == [1, 0]


def test_where_no_is_the_pass_other_words_for_it_are_not_guessed():
    assert read(rated("No"), labels=("no", "yes")).items[0].passed
    with pytest.raises(InputError, match="not 'no' or 'yes'"):
        read(rated(True), labels=("no", "yes"))


@pytest.mark.parametrize(
    ("label", "settings"), [("maybe", {}), ("NA", {}), (2, {}), (0, GRADED), ("nan", GRADED)]
)
def test_an_unknown_label_names_its_row(label, settings):
    with pytest.raises(InputError, match=f"row 2 has the label '{label}'"):
        read(rated(1, label), **settings)


def test_the_majority_decides_and_gives_the_reasons():
    (item,) = read(rated("fail", "pass", "fail")).items
    assert (item.target, item.rationales, len(item.ratings)) == (0, ("why 0", "why 2"), 3)


def test_grades_settle_on_the_median():
    (item,) = read(rated(1, 5, "2"), **GRADED).items
    assert (item.target, item.rationales) == (0.25, ("why 0", "why 2"))
    assert read(rated(2, 4), **GRADED).items[0].target == 0.5


def test_ties_are_set_aside_and_listed():
    labels = read(rated("pass", "fail"))
    assert (labels.items, len(labels.ties[0].ratings)) == ([], 2)
    assert labels.notes == ["Set aside 1 item whose raters split evenly: 'a'."]


def test_a_pasted_row_is_no_second_vote():
    labels = read(rated("pass", rater="rater-1") * 2 + rated("fail", rater="rater-2"))
    assert len(labels.ties) == 1
    assert "Skipped 1 row repeating" in labels.notes[0]


def test_people_outrank_models():
    (item,) = read(rated("pass", "pass", model_labelled="TRUE") + rated("fail")).items
    assert not item.passed
    assert [rating.model_labelled for rating in item.ratings] == [True, True, False]


def test_each_sheet_is_one_rater(tmp_path):
    for name, label in [("rater-1", "yes"), ("rater-2", "no"), ("rater-3", "no")]:
        (tmp_path / f"{name}.csv").write_text(f"output,label,rater\na,{label},\n")
    (item,) = read(sorted(tmp_path.iterdir())).items
    assert not item.passed
    assert [rating.rater for rating in item.ratings] == ["rater-1", "rater-2", "rater-3"]


def test_one_id_cannot_have_two_texts():
    with pytest.raises(InputError, match="row 1 and the list row 2 share the id 'a'"):
        read(rated(1) + rated(1, output="y"))
    assert len(read(rated(1, id=7) + rated(1, id=7.0, output="x ")).items) == 1


def test_one_item_cannot_have_two_splits():
    with pytest.raises(InputError, match="both train and holdout"):
        read(rated(1, split="Train") + rated(1, split="test"))


def test_duplicates_join_groups_transitively_in_any_order():
    cells = [("a", "g1"), ("a ", "g2"), ("b", "g2"), ("b", "g3"), ("c", "g3"), ("d", "")]
    rows = [{"id": n, "output": o, "group": g, "label": 1} for n, (o, g) in enumerate(cells)]
    for ordered in (rows, rows[::-1]):
        groups = {item.id: item.group for item in read(ordered).items}
        assert [groups[str(n)] == "g1" for n in range(6)] == [True] * 5 + [False]


def test_long_text_is_kept_whole_or_refused(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text(f"output,label\n{'x' * MAX_ITEM_CHARACTERS},1\n")
    assert len(read(path).items[0].fields["output"]) == MAX_ITEM_CHARACTERS
    with pytest.raises(InputError, match="row 1 has 2,000,001 characters"):
        read(rated(1, output="x" * (MAX_ITEM_CHARACTERS + 1)))


def test_too_many_rows_are_refused():
    with pytest.raises(InputError, match="more than 200,000 rows"):
        read([{"output": "a", "label": 1}] * (MAX_LABEL_ROWS + 1))


def test_half_an_emoji_cannot_break_later_writes(tmp_path):
    path = tmp_path / "cut.jsonl"
    path.write_text(json.dumps({"output": "cut \ud83d", "label": 1}))
    assert read(path).items[0].fields["output"] == "cut \ufffd"


def test_outputs_need_no_label_and_keep_their_row():
    rows = [{"answer": str(n), "team": "x"} for n in range(150)]
    rows.append({"answer": "late", "question": "q", "id": 7})
    outputs = list(read_outputs(rows, Criterion(name="helpful")))
    assert outputs[0].row == rows[0]
    assert outputs[0].id == read([{"output": "0", "label": 1}]).items[0].id
    assert (outputs[-1].id, outputs[-1].fields) == ("7", {"input": "q", "output": "late"})


def test_reason_pairs_skip_rows_that_nobody_answered(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("Output;Human reason;Judge reason;Same\no;h;j;Yes\no;h;k;\no;h;l;0\n")
    assert read_reason_pairs(path) == [
        ReasonPair("o", "h", "j", same=True),
        ReasonPair("o", "h", "l", same=False),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"output": "o", "same": "partly"}, "row 1 has 'partly' under `same`"),
        ({"output": "o", "same": True}, "row 1 has no human_reason"),
        ({"output": "o"}, "no 'same' column"),
    ],
)
def test_a_bad_reason_pair_is_named(row, message):
    with pytest.raises(InputError, match=message):
        read_reason_pairs([row])
