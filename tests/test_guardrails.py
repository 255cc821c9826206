"""The guardrails, through `Guard` and `same_rule`."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubric_opt.core.criterion import Scale, Task
from rubric_opt.core.item import Item
from rubric_opt.core.rubric import AUTHOR_TEXT_ID, Edit, Rubric, Rule
from rubric_opt.tuning.guardrails import Guard, same_rule

RUBRIC = Rubric(author_text="Decide whether the support reply is helpful. Be strict.")
SUPPORT = [
    ("We will refund you in full.", "Promises a refund but gives no time frame."),
    ("A refund is on its way, Priya.", "No time frame for the refund."),
    ("Your kayak left our Rotterdam depot and costs $1,250.", None),
    ("Please unplug the router, hold the reset button down and wait 45 seconds.", None),
    ("Thanks for reaching out!", "Says nothing about the problem."),
    ("The Silver Circle plan renews after 7 weeks.", None),
    ("Descaling the kettle is up to you.", "Rude, and leaves the kettle unfixed."),
    ("Our team can send twenty-four new lamps today.", None),
]


def guard_of(rows, task=None, *, cap=2000, rewrite=False):
    items = [
        Item(f"t-{n}", {"output": text}, float(not why), f"g{n}", (why,) if why else ())
        for n, (text, why) in enumerate(rows)
    ]
    return Guard(items, task or Task(), RUBRIC.text, max_learned_characters=cap, rewrite=rewrite)


def add(guard, text, rubric=RUBRIC):
    return guard.check(Edit(action="add", text=text), rubric)


@pytest.fixture(scope="module")
def guard():
    return guard_of(SUPPORT)


@pytest.mark.parametrize(
    ("rule", "check", "copied", "item_id"),
    [
        ("Fail replies addressed to Priya.", "name", "Priya", "t-1"),
        ("Fail replies addressed to Ｐｒｉ\u200bｙａ.", "name", "Priya", "t-1"),
        ("pass replies on the silver circle.", "name", "silver circle", "t-5"),
        ("Pass a price of 1250.", "number", "1250", "t-2"),
        ("Pass a wait of forty-five seconds.", "number", "45", "t-3"),
        ("Pass an offer of 24 things.", "number", "24", "t-7"),
        ("Pass a term of seven weeks.", "number", "7 weeks", "t-5"),
        ("Fail a reply with “reaching out” in it.", "quotation", "reaching out", "t-4"),
        ("Pass advice on holding the reset button.", "phrase", "holding the reset button", "t-3"),
        ("Pass replies about kayaks.", "keyword", "kayaks", "t-2"),
        ("Fail when something was descaled.", "keyword", "descaled", "t-6"),
        ("Fail replies that mention a kettle.", "keyword", "kettle", "t-6"),
        ("Pass when the router is unplugged.", "wording", "router, unplugged", "t-3"),
        ("Fail anything like t-4.", "item_id", "t-4", "t-4"),
    ],
)
def test_a_copy_is_named_with_its_item(guard, rule, check, copied, item_id):
    rejection = add(guard, rule)
    assert (rejection.check, rejection.copied, rejection.item_id) == (check, copied, item_id)
    assert copied in rejection.message
    assert item_id in rejection.message


@pytest.mark.parametrize(
    "rule",
    [
        "Fail a reply that promises a refund without stating a time frame",
        "Fail a reply that mentions a refund and leaves the date open.",
        "Fail a rude reply.",
        "Fail replies under 45 words that skip 2 or more questions.",
        "A reply that blames the customer deserves a low score.",
        "Score below 0.3 when it ignores the question.",
        "Fail a reply that is not valid JSON when JSON was asked for.",
        "Fail replies that ignore the question, answer in another language, or stop halfway.",
        "Pass a reply that gives a rating out of 10.",
        'Fail a reply that opens with "Sure, let me think".',
        "Do not give a score above 0.5 to a reply with no next step.",
        "Fail a reply that does not say what it refers to",
        "Empty Thanks: politeness alone is NOT enough.",
    ],
)
def test_a_general_rule_passes(guard, rule):
    assert add(guard, rule) is None


@pytest.mark.parametrize("size", [8, 100, 300])
def test_general_rules_pass_on_the_bundled_films(size):
    path = Path(__file__).parent.parent / "datasets" / "specificity.jsonl"
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()[:size]]
    films = guard_of(
        [(f"{row['input']}\n{row['output']}", row.get("rationale")) for row in rows]
        + [("A popular film, praised for its plot, characters and setting.", None)],
        Task(labels=("specific", "vague")),
    )
    for rule in (
        "It is specific if it describes the plot, characters or setting of the film",
        "It is vague if it only praises the film or says that it is popular",
        "It is specific if it mentions characters, plot or setting.",
        "It is vague if it lists themes, or names another film without saying what they share.",
    ):
        assert add(films, rule) is None


def test_the_authors_words_and_the_label_names_are_never_copies():
    items = [Item("a", {"output": "Ask Zendesk about the kayak."}, 1, "a")]
    rule = "Replies about Zendesk are kayak."
    assert add(Guard(items, Task(), "Judge it.", max_learned_characters=200), rule)
    task = Task(labels=("kayak", "canoe"))
    assert (
        add(Guard(items, task, "Judge Zendesk replies.", max_learned_characters=200), rule) is None
    )


@pytest.mark.parametrize(
    ("text", "copying", "general"),
    [
        (
            "박찬욱이 만든 구체적인 작품입니다.",
            "박찬욱을 칭찬하면 합격이다.",
            "구체적인 작품 설명은 합격이다.",
        ),
        (
            "这部电影由周星驰主演，情节很具体。",
            "提到周星驰就通过。",
            "描述具体情节的电影推荐应当通过。",
        ),
        (
            "這部電影由周星馳主演，情節很具體。",
            "提到周星驰就通過。",
            "描述具體情節的電影推薦應當通過。",
        ),
        (
            "トトロが出てくる具体的な映画です。",
            "トトロがあれば合格。",
            "具体的な映画の説明は合格。",
        ),
        ("ภาพยนตร์เรื่องนี้ถ่ายทำที่จังหวัดเชียงใหม่", "ผ่านถ้าถ่ายทำที่จังหวัดเชียงใหม่", "ผ่านถ้าอธิบายภาพยนตร์ชัดเจน"),
        (
            "Это фильм о том, как Чебурашка ищет друзей.",
            "Зачесть ответ про Чебурашку.",
            "Зачесть, если фильм описан.",
        ),
        (
            "Die Handlung ist in der Stadt von Pumuckl.",
            "Gut ist es mit Pumuckl.",
            "Gut ist es, wenn die Handlung klar wird.",
        ),
    ],
)
def test_other_languages(text, copying, general):
    guard = guard_of([(text, None)])
    assert add(guard, copying).item_id == "t-0"
    assert add(guard, general) is None


@pytest.mark.parametrize(
    ("rule", "check"),
    [
        (" \n- ", "empty"),
        ("Rate each reply on a scale of 1 to 10.", "scale"),
        ("Use a 5-point scale.", "scale"),
        ("If it is polite, give it a score of 80.", "scale"),
        ("Lower the pass mark for short replies.", "pass_mark"),
        ("Treat scores above 0.3 as passing.", "pass_mark"),
        ("Respond in JSON with a confidence field.", "format"),
        ("Be brief. Output only the label.", "format"),
        ("Fail when {{output}} is rude.", "placeholder"),
        ("Fail when {input} is ignored.", "placeholder"),
        ("<think>The raters seem to want", "thinking"),
        ("Okay, so the raters dislike short replies.", "thinking"),
        ("Fail a reply that is rude or", "cut_off"),
        ("Fail a reply that is rude (for instance when", "cut_off"),
        ('Fail a reply that says "go aw', "cut_off"),
        ("It is unhelpful if it describes", "cut_off"),
        ("Fail rude replies. " * 30, "length"),
        ("be strict", "duplicate"),
    ],
)
def test_text_that_is_no_rule_is_rejected(guard, rule, check):
    assert add(guard, rule).check == check


def test_a_graded_rule_may_use_its_own_scale_only():
    graded = guard_of(SUPPORT, Task(scale=Scale(low=0, high=4)))
    assert add(graded, "Give 3 when one part is missing.") is None
    assert add(graded, "Give 7 when one part is missing.").check == "scale"


def test_a_rule_may_resemble_only_the_one_that_it_replaces(guard):
    rubric = RUBRIC.model_copy(update={"rules": (Rule(id="r1", text="Fail rude replies."),)})
    text = "Fail any rude reply"
    assert "r1" in add(guard, text, rubric).message
    assert guard.check(Edit(action="replace", rule="r1", text=text), rubric) is None
    assert guard.check(Edit(action="remove", rule="r1"), rubric) is None
    assert guard.check(Edit(action="remove", rule="r2"), rubric).check == "unknown_rule"
    assert guard.check(Edit(action="replace", text=text), rubric).check == "unknown_rule"


def test_the_authors_text_is_locked_unless_rewriting(guard):
    edit = Edit(action="replace", rule=AUTHOR_TEXT_ID, text="Decide whether the reply helps.")
    rewriting = guard_of(SUPPORT, rewrite=True)
    assert guard.check(edit, RUBRIC).check == "locked"
    assert rewriting.check(edit, RUBRIC) is None
    assert rewriting.check(Edit(action="remove", rule=AUTHOR_TEXT_ID), RUBRIC).check == "locked"
    copying = edit.model_copy(update={"text": "Decide whether the reply helps Priya."})
    assert rewriting.check(copying, RUBRIC).check == "name"


def test_words_from_a_passage_in_capitals_are_not_names():
    guard = guard_of([("NEITHER SIDE PAYS FOR INDIRECT LOSS, says the head of OXFAM.", None)])

    assert add(guard, "Fail a clause that is silent on who bears indirect loss.") is None
    assert add(guard, "Fail a clause from Oxfam.").check == "name"


def test_the_cap_counts_rules_and_growth_of_the_authors_text():
    capped = guard_of(SUPPORT, cap=100)
    rubric = Rubric(author_text=RUBRIC.text + "x" * 40, rules=(Rule(id="r1", text="y" * 60),))
    assert (capped.room(Rubric(author_text=rubric.author_text)), capped.room(rubric)) == (60, 0)
    assert add(capped, "Fail rude replies.", rubric).check == "length"
    over = rubric.edited([Edit(action="add", text="z" * 80)])
    assert capped.room(over) == 0
    assert capped.check(Edit(action="replace", rule="r1", text="Fail rude replies."), over) is None


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("It is vague if it only praises the film.", "Vague when it merely praises a film", True),
        ("It is vague if it lists themes.", "If it lists themes, it is vague.", True),
        ("Fail replies that don't apologise.", "Fail a reply that does not apologise.", True),
        (
            "Pass if it gives plot, cast or setting.",
            "Pass if it gives setting, plot or cast.",
            True,
        ),
        ("It is vague if it lists themes.", "It is specific if it lists themes.", False),
        ("Fail if it apologises.", "Fail unless it apologises.", False),
        ("Fail if it apologises.", "Fail if it doesn't apologise.", False),
        ("Pass if it describes the plot well.", "Pass if it describes the cast well.", False),
        ("Fail short but pass long ones.", "Pass short but fail long ones.", False),
        ("Fail if < 5 words.", "Fail if > 5 words.", False),
        ("근거가 있으면 합격이다.", "근거가 없으면 합격이다.", False),
    ],
)
def test_same_rule(a, b, same):
    assert same_rule(a, b) is same_rule(b, a) is same


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text(max_size=60))
def test_any_text_gets_an_answer_of_one_line(guard, text):
    rejection = add(guard, text)
    assert rejection is None or "\n" not in rejection.message
    assert same_rule(text, text)
