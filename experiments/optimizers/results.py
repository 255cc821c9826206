"""One JSON line for each finished run, so that a benchmark resumes where it stopped."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

from experiments.optimizers.contest import Result


class Results:
    """One part's file. A run is named by its arm, which is a tool or a setting, and its seed."""

    def __init__(self, folder: Path, name: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"optimizers_{name}.jsonl"
        lines = self.path.read_text("utf-8").splitlines() if self.path.exists() else []
        self.runs: list[Result] = list(map(json.loads, lines))

    def find(self, arm: str, seed: int) -> Result | None:
        """The finished run, if there is one."""
        return next((run for run in self.runs if (run["arm"], run["seed"]) == (arm, seed)), None)

    def missing(self, arm: str, seeds: Iterable[int]) -> list[int]:
        """The seeds still to run."""
        return [seed for seed in seeds if not self.find(arm, seed)]

    def add(self, arm: str, seed: int, result: Result) -> None:
        """Keep a finished run."""
        self.runs.append({"arm": arm, "seed": seed} | result)
        with self.path.open("a", encoding="utf-8") as file:
            print(json.dumps(self.runs[-1], separators=(",", ":")), file=file)
        print(f"Finished {arm}, seed {seed}", file=sys.stderr)
