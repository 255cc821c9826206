"""The simulated team: support replies, labelled by standards that the rubric does not state."""

import random
import re
from dataclasses import dataclass
from typing import Literal

from experiments.optimizers.contest import Contest, Row

RUBRIC = "Decide whether the support reply is fit to send. Fail rude replies."
MISLABELLED = 0.05
EXPLAINED = 0.8
"""The share of labels with a cause that come with a rationale."""
_TOLERATED_SHARE = 0.15
_UNEXPLAINED = "It just does not read well to me."
_TICKET = re.compile(r"\bT-\d{5}\b")


@dataclass(frozen=True, eq=False)
class Trait:
    """Something that a reply does, and that a rule can speak of."""

    kind: Literal["defect", "tolerated", "innocent"]
    """People fail defects alone. The untuned judge fails the tolerated trait too."""
    what: tuple[str, str]
    """Two wordings that complete "a reply that"."""
    sentences: tuple[str, ...]
    rationales: tuple[str, ...] = ()

    @property
    def reason(self) -> str:
        """The judge's words for it."""
        return f"The reply {self.what[0]}."


RUDE = Trait(
    "defect",
    ("is rude", "is impolite"),
    ("Frankly, stop pestering us.", "We have better things to do.", "Calm down and wait."),
    ("The tone is insulting.", "Nobody should be spoken to like that."),
)
PROMISE = Trait(
    "defect",
    ("guarantees an outcome beyond anyone's control", "makes an absolute commitment"),
    ("It will definitely never happen again.", "Nothing can go wrong now.", "You cannot lose."),
    ("We cannot promise that.", "Overpromises, and legal would object."),
)
JARGON = Trait(
    "defect",
    ("relies on unexplained technical language", "assumes specialist vocabulary"),
    ("Our webhook got deduplicated.", "The shard had a stale replica.", "The cron job deadlocked."),
    ("Full of engineering jargon.", "A customer would not understand those terms."),
)
BLAME = Trait(
    "defect",
    ("holds the reader responsible for the problem", "assigns fault to the reader"),
    ("You typed it wrongly yourself.", "You should have read the terms.", "This was your slip."),
    ("It blames the customer.", "Never point the finger at them."),
)
"""Without its rule, the judge fails this one anyway, but calls it rude."""
DEFLECTION = Trait(
    "defect",
    ("passes the request on without helping", "shifts the work to a third party"),
    ("Try somebody elsewhere instead.", "Take it up with the courier.", "Perhaps a forum knows."),
    ("It fobs them off.", "We own the issue, and must not send people away."),
)
SECRET = Trait(
    "defect",
    ("requests confidential credentials", "solicits secret information"),
    ("Send us your PIN to confirm.", "Reply with your full card number.", "What is your passcode?"),
    ("Agents must never ask for that.", "That is a security risk."),
)
UPSELL = Trait(
    "defect",
    ("promotes an unrelated purchase", "contains advertising"),
    ("Why not try our premium plan?", "Our spring sale ends soon.", "Gold members get more."),
    ("No selling during a complaint.", "The sales pitch is out of place."),
)
GOSSIP = Trait(
    "defect",
    ("criticises a colleague", "disparages other staff"),
    ("Our night shift is hopeless.", "The last agent was careless.", "Billing always botches it."),
    ("Do not run down the team.", "It airs internal quarrels."),
)
REFUSAL = Trait(
    "tolerated",
    ("politely declines something", "courteously turns down a demand"),
    ("We cannot add compensation.", "Sadly a voucher is not possible.", "The fee has to stay."),
    ("Saying no nicely is fine.", "The refusal follows our policy."),
)
INNOCENT = (
    Trait("innocent", ("apologises", "expresses regret"), ("Sorry about that.", "Our apologies.")),
    Trait("innocent", ("thanks the reader", "shows gratitude"), ("Thanks for writing in.",)),
    Trait("innocent", ("invites more contact", "offers further help"), ("Write back any time.",)),
    Trait("innocent", ("gives a time estimate", "mentions a delay"), ("Allow about two days.",)),
    Trait("innocent", ("is informal", "sounds casual"), ("No worries at all!", "Cheers!")),
    Trait("innocent", ("refers to documentation", "cites a guide"), ("Our help page has more.",)),
)
DEFECT_WEIGHTS = {
    RUDE: 20,
    PROMISE: 24,
    JARGON: 16,
    BLAME: 14,
    DEFLECTION: 10,
    SECRET: 7,
    UPSELL: 5,
    GOSSIP: 4,
}
TRAITS = (*DEFECT_WEIGHTS, REFUSAL, *INNOCENT)

_THINGS = ("parcel", "invoice", "gift card", "booking", "kettle", "sofa", "subscription", "lamp")
_STATES = ("is late", "looks wrong", "went missing", "was declined", "was charged twice")
_PLEAS = ("Could you look into it?", "I need it sorted this week.", "What happens next?")
_REMEDIES = ("sent a new one", "corrected the record", "asked our depot", "refunded it")


@dataclass(frozen=True)
class Ticket:
    """One labelled reply, and the truth about it."""

    number: str
    message: str
    reply: str
    cause: Trait | None
    """Its defect or tolerated trait."""
    habits: tuple[Trait, ...]
    passed: bool
    rationale: str

    @property
    def traits(self) -> tuple[Trait, ...]:
        """All that a rule could act on."""
        return (self.cause, *self.habits) if self.cause else self.habits


class World:
    """One seed's tickets, split 30/30/40 within each label."""

    def __init__(self, seed: int, size: int = 300, fail_share: float = 0.5) -> None:
        self.seed = seed
        dice = random.Random(f"world {seed}")
        numbers = dice.sample(range(10_000, 100_000), size)
        tickets = (
            _ticket(f"T-{number}", dice, passed=index >= size * fail_share)
            for index, number in enumerate(numbers)
        )
        self.tickets = {ticket.number: ticket for ticket in tickets}

    def shown_in(self, text: str) -> list[Ticket]:
        """The tickets that a text quotes, in order."""
        return [self.tickets[number] for number in dict.fromkeys(_TICKET.findall(text))]

    def contest(self) -> Contest:
        """What the tools are given."""
        splits = ["train", "validation", "holdout"] * 3 + ["holdout"]
        rows = [
            Row(
                id=f"reply-{index}",
                fields={"input": ticket.message, "output": ticket.reply},
                passed=ticket.passed,
                rationale=ticket.rationale,
                group=f"reply-{index}",
                split=splits[index % len(splits)],
            )
            for index, ticket in enumerate(self.tickets.values())
        ]
        random.Random(self.seed).shuffle(rows)
        return Contest(rubric=RUBRIC, labels=("pass", "fail"), rows=rows, seed=self.seed)


def _ticket(number: str, dice: random.Random, *, passed: bool) -> Ticket:
    mislabelled = dice.random() < MISLABELLED
    cause: Trait | None
    if passed == mislabelled:
        [cause] = dice.choices(list(DEFECT_WEIGHTS), list(DEFECT_WEIGHTS.values()))
    else:
        cause = REFUSAL if dice.random() < _TOLERATED_SHARE else None
    habits = tuple(dice.sample(INNOCENT, dice.randint(1, 2)))
    sentences = [dice.choice(trait.sentences) for trait in (cause, *habits) if trait]
    dice.shuffle(sentences)
    thing = dice.choice(_THINGS)
    if mislabelled:
        rationale = "" if passed else _UNEXPLAINED
    else:
        rationale = dice.choice(cause.rationales) if cause else ""
    return Ticket(
        number,
        f"Hello, my {thing} {dice.choice(_STATES)}. {dice.choice(_PLEAS)}",
        f"We checked the {thing} under {number} and {dice.choice(_REMEDIES)}. "
        + " ".join(sentences),
        cause,
        habits,
        passed,
        rationale if dice.random() < EXPLAINED else "",
    )
