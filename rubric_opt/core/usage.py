"""What was asked of models, and what it cost."""

from collections.abc import Iterable
from typing import Self

from rubric_opt.core.record import Record


class Usage(Record):
    """Calls and tokens that were paid for, retries included, and the calls that were not."""

    calls: int = 0
    cached_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    """Thinking tokens included."""
    cost: float | None = 0.0
    """Dollars; None when a model has no known price."""

    @property
    def tokens(self) -> int:
        """Prompt and completion tokens."""
        return self.prompt_tokens + self.completion_tokens

    @classmethod
    def total(cls, parts: Iterable["Usage"]) -> Self:
        """The sum; its cost is unknown if any part's is."""
        usages = list(parts)
        costs = [usage.cost for usage in usages if usage.cost is not None]
        return cls(
            calls=sum(usage.calls for usage in usages),
            cached_calls=sum(usage.cached_calls for usage in usages),
            prompt_tokens=sum(usage.prompt_tokens for usage in usages),
            completion_tokens=sum(usage.completion_tokens for usage in usages),
            cost=sum(costs) if len(costs) == len(usages) else None,
        )
