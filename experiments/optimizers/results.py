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
        self.runs: dict[tuple[str, int], Result] = {
            (run["arm"], run["seed"]): run for run in map(json.loads, lines)
        }

    def missing(self, arm: str, seeds: Iterable[int]) -> list[int]:
        """The seeds still to run."""
        return [seed for seed in seeds if (arm, seed) not in self.runs]

    def add(self, arm: str, seed: int, result: Result) -> None:
        """Keep a finished run."""
        run = self.runs[arm, seed] = {"arm": arm, "seed": seed} | result
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(run, separators=(",", ":")) + "\n")
        print(f"Finished {arm}, seed {seed}", file=sys.stderr)

    def by_arm(self) -> dict[str, list[Result]]:
        """Each arm's runs, of the seeds that every arm has finished."""
        arms = list(dict.fromkeys(arm for arm, _ in self.runs))
        seeds = {seed for _, seed in self.runs if all((arm, seed) in self.runs for arm in arms)}
        return {arm: [self.runs[arm, seed] for seed in sorted(seeds)] for arm in arms if seeds}
