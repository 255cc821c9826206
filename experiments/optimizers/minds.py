"""The simulated judge, reflector and Meta-Judge. None knows which tool is asking.

A ticket that a prompt quotes counts as shown with its label, which every tool's prompt gives or
implies. Its rationale counts only if the prompt quotes that too.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from experiments.optimizers.contest import balanced_error
from experiments.optimizers.world import BLAME, REFUSAL, RUDE, TRAITS, Ticket, Trait, World
from rubric_opt.data.reason_pairs import read_reason_pairs
from rubric_opt.releases.workspace import BUNDLED

# The judge: the chance that each kind of guidance takes effect on an item.
_CLEAR_RULE, _VAGUE_RULE = 0.95, 0.5
_EXPLAINED_EXAMPLE, _BARE_EXAMPLE = 0.8, 0.4
# Its log-odds: a margin, noise that stays with the item, and noise that any new prompt redraws.
_MARGIN, _ITEM_NOISE, _PROMPT_NOISE = 2.0, 0.8, 0.6
_NULL_MARGIN = 0.7
_NULL_RIGHT_REASON = 0.6
# The reflector: the chance that one example suggests a rule.
_FROM_RATIONALE, _FROM_LABEL, _FROM_COINCIDENCE = 0.7, 0.25, 0.15
_FULL_ATTENTION = 10
"""With more examples than this in a prompt, each gets less."""
_MOST_SURE = 0.95
_WRITTEN_VAGUELY = 0.15
_META_ACCURACY = 0.93
_NO_DEFECT = "The reply deals with the request, and no defect stands out."


@dataclass(frozen=True)
class Lesson:
    """A rule that the reflector can write and the judge can read."""

    trait: Trait
    vague: bool = False
    wording: int = 0

    @property
    def text(self) -> str:
        """The rule's sentence."""
        what = self.trait.what[self.wording]
        if self.trait is REFUSAL:
            start = "Consider tolerating" if self.vague else "Do not penalise"
        else:
            start = "Be wary of" if self.vague else "Fail"
        return f"{start} a reply that {what}."

    def contradicted_by(self, ticket: Ticket) -> bool:
        """Whether the ticket has the trait, and the other label."""
        return self.trait in ticket.traits and ticket.passed != (self.trait is REFUSAL)


_LESSONS = {
    lesson.text: lesson
    for trait in TRAITS
    for vague in (True, False)
    for lesson in (Lesson(trait, vague, 0), Lesson(trait, vague, 1))
}
_TRAIT_OF = {text: trait for trait in TRAITS for text in (trait.reason, *trait.rationales)}
_CHECK_PAIRS = {
    (pair.human_reason, pair.judge_reason): pair.same
    for pair in read_reason_pairs(BUNDLED / "datasets/reason_pairs.jsonl")
}


def lessons_in(text: str) -> dict[Trait, Lesson]:
    """The rules that a text states; of two on one trait, the clearer."""
    return {lesson.trait: lesson for sentence, lesson in _LESSONS.items() if sentence in text}


def judge(world: World, prompt: str, ticket: Ticket) -> tuple[float, str]:
    """A score and a reason, guided by the rules and the examples in the prompt."""
    lessons = lessons_in(prompt) | {RUDE: Lesson(RUDE)}
    examples = [one for one in world.shown_in(prompt) if one is not ticket]
    own = random.Random(f"{world.seed} {ticket.number}")
    faults = []
    for trait in ticket.traits:
        guided = own.random() < _guidance(trait, lessons.get(trait), examples, prompt)
        if guided != (trait is REFUSAL):
            faults.append(trait)
        elif trait is BLAME:
            faults.append(RUDE)
    noise = own.gauss(0, _ITEM_NOISE) + random.Random(prompt).gauss(0, _PROMPT_NOISE)
    odds = (-_MARGIN if faults else _MARGIN) + noise
    return _score(odds), faults[0].reason if faults else _NO_DEFECT


def deaf_judge(world: World, prompt: str, ticket: Ticket) -> tuple[float, str]:
    """Right 76% of the time under any prompt, and best at a mark of 0.5: nothing can improve it."""
    dice = random.Random(f"{world.seed} {prompt}")
    odds = dice.gauss(_NULL_MARGIN if ticket.passed else -_NULL_MARGIN, 1)
    named = ticket.cause if dice.random() < _NULL_RIGHT_REASON else None
    return _score(odds), (named or ticket.habits[0]).reason if odds < 0 else _NO_DEFECT


def reflect(
    world: World, prompt: str, held: dict[Trait, Lesson], dice: random.Random
) -> dict[Trait, Lesson]:
    """The rules to hold after reading the prompt's examples: some new, some sharper, some gone."""
    shown = world.shown_in(prompt)
    attention = min(1, math.sqrt(_FULL_ATTENTION / max(len(shown), 1)))

    def convinced(hints: Sequence[float], against: int) -> bool:
        noticed = min(_MOST_SURE, 1 - math.prod(1 - attention * hint for hint in hints))
        return bool(hints) and dice.random() < noticed * len(hints) / (len(hints) + against)

    lessons = dict(held)
    for trait in (trait for trait in TRAITS if trait is not RUDE):
        hints = [hint for one in shown if (hint := _hint(trait, one, held, prompt))]
        against = sum(map(Lesson(trait).contradicted_by, shown))
        if trait in held and convinced([_FROM_LABEL] * against, len(hints)):
            del lessons[trait]
        elif (trait not in held or held[trait].vague) and convinced(hints, against):
            lessons[trait] = Lesson(trait, vague=dice.random() < _WRITTEN_VAGUELY)
    return lessons


def same_reason(world: World, output: str, people: Sequence[str], judge_reason: str) -> bool:
    """The Meta-Judge's answer, which is sometimes wrong."""
    named = _TRAIT_OF.get(judge_reason)
    same = named is not None and named in map(_TRAIT_OF.get, people)
    same = _CHECK_PAIRS.get((people[0], judge_reason), same)
    dice = random.Random(f"{world.seed} {output} {people} {judge_reason}")
    return same == (dice.random() < _META_ACCURACY)


def noise_floor(world: World) -> float:
    """The holdout error of a judge that is told every true rule."""
    rules = " ".join(Lesson(trait).text for trait in TRAITS if trait.kind != "innocent")
    holdout = world.contest().split("holdout")
    tickets = [ticket for row in holdout for ticket in world.shown_in(row.fields["output"])]
    verdicts = [judge(world, f"{rules} {ticket.reply}", ticket)[0] >= 0.5 for ticket in tickets]
    return balanced_error(holdout, verdicts)


def _guidance(trait: Trait, rule: Lesson | None, examples: Sequence[Ticket], prompt: str) -> float:
    chances = [_VAGUE_RULE if rule.vague else _CLEAR_RULE] if rule else []
    chances += [
        _EXPLAINED_EXAMPLE if _explains(one, prompt) else _BARE_EXAMPLE
        for one in examples
        if one.cause is trait and not Lesson(trait).contradicted_by(one)
    ]
    return 1 - math.prod(1 - chance for chance in chances)


def _hint(trait: Trait, ticket: Ticket, held: dict[Trait, Lesson], prompt: str) -> float:
    """How strongly one example suggests a rule on the trait."""
    if trait not in ticket.traits or Lesson(trait).contradicted_by(ticket):
        return 0
    if trait is ticket.cause:
        return _FROM_RATIONALE if _explains(ticket, prompt) else _FROM_LABEL
    accounted_for = _explains(ticket, prompt) or ticket.cause in {RUDE, *held} - {REFUSAL}
    return 0 if accounted_for else _FROM_COINCIDENCE


def _explains(ticket: Ticket, prompt: str) -> bool:
    return ticket.rationale in _TRAIT_OF and ticket.rationale in prompt


def _score(odds: float) -> float:
    """In ten round steps, none of them on the usual pass mark."""
    return round(min(math.floor(10 / (1 + math.exp(-odds))), 9) / 10 + 0.05, 2)
