"""What the engines share: the cache, the budget, prices and dialects."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from rubric_opt.core.endpoint import Role
from rubric_opt.models.budget import Budget, Spend
from rubric_opt.models.cache import Cache
from rubric_opt.models.negotiation import Dialects
from rubric_opt.models.prices import Prices
from rubric_opt.models.request import Request
from rubric_opt.models.wire import Dialect


@dataclass
class Meter:
    """One client's accounts."""

    cache: Cache
    budget: Budget
    prices: Prices
    dialects: Dialects
    on_reply: Callable[[], None] | None
    cached_calls: Counter[Role] = field(default_factory=Counter)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def worst_case(self, request: Request) -> Spend:
        """The most that the request's first attempt can cost."""
        return self.prices.worst_case(request, self._dialect(request))

    def estimate(self, request: Request) -> Spend:
        """What the request will probably cost."""
        return self.prices.estimate(request, self._dialect(request))

    def answered(self, role: Role, *, cached: bool) -> None:
        """Count a reply. Calls to `on_reply` never overlap."""
        with self._lock:
            self.cached_calls[role] += cached
            if self.on_reply:
                self.on_reply()

    def _dialect(self, request: Request) -> Dialect:
        return Dialect() if request.endpoint.embedded else self.dialects.of(request)
