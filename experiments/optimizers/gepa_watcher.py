"""Following a GEPA search from outside, through its callbacks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from experiments.optimizers.contest import Judge, Trail


@dataclass
class GepaWatcher:
    """Notes each proposal, and each new best on validation, the seed first."""

    trail: Trail
    judge_with: Callable[[str], Judge]

    def on_proposal_end(self, event: dict[str, Any]) -> None:
        self.trail.tried.update(event["new_instructions"].values())

    def on_valset_evaluated(self, event: dict[str, Any]) -> None:
        if event["is_best_program"]:
            [instructions] = event["candidate"].values()
            self.trail.improved(self.judge_with(instructions))
