"""A simulated team, judge and reflector. The team fails replies by rules that it never wrote down.

The judge applies a rule only if its rubric has the rule's keyword, and the reflector knows only
what its prompt shows.
"""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from rubric_opt import init
from rubric_opt.data.reason_pairs import read_reason_pairs
from rubric_opt.releases.workspace import BUNDLED

RUBRIC = "Decide whether the support reply is fit to send. Fail rude replies."


@dataclass(frozen=True)
class Defect:
    cue: str
    """The sentence that gives a reply this defect."""
    keyword: str
    rationale: str
    rule: str


RUDE = Defect("Frankly, stop pestering us.", "rude", "The tone is rude.", "Fail rude replies.")
PROMISE = Defect(
    "It will definitely never happen again.",
    "guarantee",
    "It gives a guarantee that nobody can keep.",
    "Fail a reply that gives a guarantee that nobody can keep.",
)
JARGON = Defect(
    "Our idempotent webhook got deduplicated.",
    "jargon",
    "It is written in unexplained jargon.",
    "Fail a reply that relies on unexplained jargon.",
)
BRUSH_OFF = Defect(
    "Kindly try somebody elsewhere instead.",
    "deflect",
    "It deflects instead of helping.",
    "Fail a reply that deflects the request.",
)
BLAME = Defect(
    "Well, you typed it wrongly yourself.",
    "blame",
    "It puts the blame on the reader.",
    "Fail a reply that puts the blame on the reader, and give that as the reason.",
)
"""Without its rule, the judge fails this one anyway, but calls it rude."""
HIDDEN = (PROMISE, JARGON, BRUSH_OFF)
DEFECTS = (RUDE, *HIDDEN, BLAME)

_THINGS = ["parcel", "invoice", "voucher", "password", "booking", "kettle", "ticket", "sofa"]
_STATES = ["is late", "looks odd", "went missing", "was declined", "expired early"]
_REMEDIES = ["sent a new one", "reset it", "asked our depot", "refunded it", "extended it"]
_PAIRS = {
    (pair.human_reason, pair.judge_reason): pair.same
    for pair in read_reason_pairs(BUNDLED / "datasets/reason_pairs.jsonl")
}


def make_rows(count=120, *, defects=(RUDE, *HIDDEN), fail_share=0.5, seed=0):
    """Label rows, each fail with one of the defects and its rationale."""
    dice, rows = random.Random(seed), []
    for number in range(count):
        thing, order = dice.choice(_THINGS), 7000 + 1000 * seed + number
        row = {
            "id": f"reply-{seed}-{number}",
            "input": f"My {thing} {dice.choice(_STATES)}.",
            "output": f"We checked {thing} {order} and {dice.choice(_REMEDIES)}.",
            "label": "pass",
        }
        if number < count * fail_share:
            defect = defects[number % len(defects)]
            row["output"] += f" {defect.cue}"
            row |= {"label": "fail", "rationale": defect.rationale}
        rows.append(row)
    dice.shuffle(rows)
    return rows


def make_workspace(root: Path, rows=None, name="support", **options) -> Path:
    """Create the criterion in a workspace."""
    init(name, data=rows or make_rows(), rubric=RUBRIC, workspace=root, **options)
    return root


def role_of(body):
    """`verdict`, `reason_match` or `rule_edits`."""
    return body["response_format"]["json_schema"]["name"]


def rubric_of(body):
    """The system message, which starts with the rubric."""
    return body["messages"][0]["content"]


def data_of(body):
    """The user message, decoded."""
    return json.loads(body["messages"][1]["content"])


@dataclass
class World:
    """A `respond` function for the scripted server."""

    noise: float = 0.0
    """The share of verdicts that flip, drawn anew for each rubric."""
    learns: tuple[Defect, ...] = DEFECTS
    """What the reflector is able to notice."""

    def __call__(self, body):
        return getattr(self, role_of(body))(body)

    def verdict(self, body):
        rubric, output = rubric_of(body), data_of(body)["output"]
        found = [d for d in DEFECTS if d.cue in output and d.keyword in rubric]
        if not found and BLAME.cue in output:
            found = [RUDE]
        passes = bool(found) == (random.Random(rubric + output).random() < self.noise)
        reason = found[0].rationale if found else "No defect stands out."
        return {"reason": reason, "score": 0.9 if passes else 0.1}

    def reason_match(self, body):
        data = data_of(body)
        people, judge = data["human_reasons"], data["judge_reason"]
        return {"why": "compared", "same": _PAIRS.get((people[0], judge), judge in people)}

    def rule_edits(self, body):
        data = data_of(body)
        groups = [cases for kind, cases in data["cases"].items() if "correctly" not in kind]
        edits = []
        for defect in self.learns:
            cases = [
                case["id"]
                for cases in groups
                for case in cases
                if defect.rationale in case.get("people_said", ())
            ]
            if cases and defect.keyword not in json.dumps(data["rubric"]):
                edits.append({"action": "add", "rule": None, "text": defect.rule, "cases": cases})
        return {"edits": edits}
