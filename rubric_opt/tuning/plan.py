"""How wide and how long a search goes."""

from dataclasses import dataclass
from typing import Literal

Optimizer = Literal["gepa", "mipro", "rart"]
WAVES_A_ROUND = 6
MAX_SEARCH_WAVES = 20
"""With the holdout's two, a run in batch mode waits on at most 22 files."""
FIRST_VALIDATION = 32
"""How many items of validation are enough to confirm a plain lead."""


@dataclass(frozen=True)
class Plan:
    """The sizes that suit one kind of judge."""

    rounds: int
    working_items: int
    """The most items of train, and of validation, that the search uses."""
    rungs: tuple[int, ...]
    """How many training items each rung of a race has. Half of the field goes on from each."""
    focus_share: float
    """How much of a rung is the parent's mistakes."""
    merges: bool
    """Whether edits act on separate items, so that their effects can be added up."""
    tie: float
    """Scores this close say nothing about which item is better."""
    tolerated: float
    """The share of training items that may stay wrong when the targets count as met."""


# A large model writes round scores, and a rule moves only the items that it speaks of.
HOSTED = Plan(
    rounds=6,
    working_items=300,
    rungs=(72,),
    focus_share=0.6,
    merges=True,
    tie=0.1,
    tolerated=0,
)
# For a small one, any rule moves every score, and most rules are useless: draw many, keep one.
EMBEDDED = Plan(
    rounds=2,
    working_items=90,
    rungs=(6, 14, 36),
    focus_share=0,
    merges=False,
    tie=0,
    tolerated=0.12,
)


@dataclass(frozen=True)
class SearchSettings:
    """What the user chose."""

    optimizer: Optimizer = "gepa"
    labels_only: bool = False
    rewrite: bool = False
    seed: int = 0
    rounds: int | None = None
    """Unset, the search goes on while rounds pay, within the plan and the limit on waves."""
