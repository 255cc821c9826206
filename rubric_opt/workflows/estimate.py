"""What a tune would cost. No model is called and nothing is written."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from more_itertools import map_reduce

from rubric_opt.core.endpoint import ROLES, Role
from rubric_opt.core.errors import BudgetError
from rubric_opt.core.usage import Usage
from rubric_opt.data.rows import Source
from rubric_opt.models.budget import Budget
from rubric_opt.models.client import Client
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tuning.plan import SearchSettings
from rubric_opt.workflows.tune_setup import Setup, set_up


@dataclass(frozen=True)
class Estimate:
    """A run of the usual length, from an empty cache."""

    usage: dict[Role, Usage]
    least: Usage
    """The lowest caps under which it would start."""
    notes: tuple[str, ...]

    @property
    def total(self) -> Usage:
        """All roles together."""
        return Usage.total(self.usage.values())


def estimate(
    criterion: str,
    *,
    workspace: str | Path = ".",
    data: Source | None = None,
    labels_only: bool = False,
    rounds: int | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    **models: Any,
) -> Estimate:
    """The calls, tokens and dollars that `tune` will probably take. Refuses what it would."""
    settings = SearchSettings(labels_only=labels_only, rounds=rounds)
    setup = set_up(Workspace(workspace), criterion, data, settings, models, save=False)
    require_room(setup, max_calls, max_cost)
    client = Client(prices=setup.problem.options.prices)
    requests = map_reduce(setup.forecast.typical(), lambda request: request.role)
    usage = {role: client.estimate(requests.get(role, ())) for role in ROLES}
    notes = *setup.current.notes, *setup.notes
    return Estimate(usage, client.worst_case(setup.forecast.least()), notes)


def require_room(setup: Setup, max_calls: int | None, max_cost: float | None) -> None:
    """Refuse caps that would not pay for one round of search and the holdout."""
    if max_calls is None and max_cost is None:
        return
    client = Client(budget=Budget(max_calls, max_cost), prices=setup.problem.options.prices)
    least = client.worst_case(setup.forecast.least())
    if not client.affords(least):
        short_of_calls = max_calls is not None and least.calls > max_calls
        need = f"calls {least.calls}" if short_of_calls else f"cost {(least.cost or 0) + 5e-5:.4f}"
        raise BudgetError(
            "This budget is too small to search: the baseline, one round and the holdout need "
            f"at least --max-{need}."
        )
