"""What a call costs: at worst, probably, and in the end."""

import functools
import json
import math
from collections.abc import Mapping

from rubric_opt.core.endpoint import Endpoint
from rubric_opt.core.errors import InputError
from rubric_opt.models.address import base_url
from rubric_opt.models.budget import PICODOLLARS, Spend
from rubric_opt.models.outcome import Completion, Outcome
from rubric_opt.models.request import Reply, Request
from rubric_opt.models.wire import Dialect, reply_room

Price = tuple[float, float]
"""Dollars per million input and output tokens."""

_MILLION = 10**6
_CHAT_TEMPLATE_TOKENS = 128
# Long prompts cost more per token, from thresholds that are multiples of this.
_TIER_TOKENS = 8000
_BYTES_PER_TOKEN = 4
_USUAL_SHARE_OF_ROOM = 0.25


class Prices:
    """The user's prices, then the table bundled with genai-prices. Nothing is fetched."""

    def __init__(self, given: Mapping[str, Price] | None, *, required: bool) -> None:
        self._given = given or {}
        self._required = required
        for model, price in self._given.items():
            if not all(0 <= rate < _MILLION for rate in price):
                raise InputError(f"The prices of {model} must be dollars per million tokens.")

    def worst_case(self, request: Request, dialect: Dialect) -> Spend:
        """The most that one attempt can cost: no token is shorter than a byte."""
        prompt = _prompt_bytes(request) + _CHAT_TEMPLATE_TOKENS
        return self._spend(request.endpoint, prompt, _room(request, dialect))

    def estimate(self, request: Request, dialect: Dialect) -> Spend:
        """What one attempt usually costs."""
        prompt = math.ceil(_prompt_bytes(request) / _BYTES_PER_TOKEN)
        usual_room = request.max_tokens + dialect.thinking_room
        written = min(_room(request, dialect), math.ceil(usual_room * _USUAL_SHARE_OF_ROOM))
        return self._spend(request.endpoint, prompt, written)

    def of_reply(self, request: Request, reply: Reply) -> Spend:
        """The cost of the tokens that were counted."""
        return self._spend(request.endpoint, reply.prompt_tokens, reply.completion_tokens)

    def of_outcome(self, request: Request, outcome: Outcome, worst_case: Spend) -> Spend:
        """What an attempt cost. Where the server does not say, the worst case stands."""
        if isinstance(outcome, Completion):
            counted = outcome.reply.prompt_tokens or outcome.reply.completion_tokens
            return self.of_reply(request, outcome.reply) if counted else worst_case
        if outcome.maybe_billed:
            return worst_case
        return Spend(calls=0 if outcome.kind == "unreachable" else 1)

    def _spend(self, endpoint: Endpoint, prompt: int, written: int) -> Spend:
        price = self._price(endpoint, prompt)
        if price is None:
            if self._required:
                raise InputError(
                    f"--max-cost needs the price of {endpoint.model}: under [models] in "
                    f'criterion.toml, set prices = {{ "{endpoint.model}" = [INPUT, OUTPUT] }} '
                    "in dollars per million tokens."
                )
            return Spend(1, prompt, written, unpriced=1)
        cost = (prompt * price[0] + written * price[1]) * (PICODOLLARS // _MILLION)
        return Spend(1, prompt, written, round(cost))

    def _price(self, endpoint: Endpoint, prompt: int) -> Price | None:
        if endpoint.embedded:
            return 0.0, 0.0
        if given := self._given.get(endpoint.model) or self._given.get(endpoint.name):
            return given
        tier = max(1, math.ceil(prompt / _TIER_TOKENS)) * _TIER_TOKENS
        return _listed_price(endpoint.name, base_url(endpoint), tier)


def _room(request: Request, dialect: Dialect) -> int:
    return 0 if request.choices else reply_room(request, dialect)


def _prompt_bytes(request: Request) -> int:
    schema = json.dumps(dict(request.response_format)) if request.response_format else ""
    text = request.system + request.user + request.reply_start + schema
    return len(text.encode(errors="replace"))


@functools.cache
def _listed_price(name: str, url: str, tokens: int) -> Price | None:
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=tokens, output_tokens=tokens)
    # The provider at that URL if it is a known one, else the model's maker.
    for provider_url in (url, None):
        try:
            cost = calc_price(usage, name, provider_api_url=provider_url)
        except LookupError:
            continue
        scale = _MILLION / tokens
        return float(cost.input_price) * scale, float(cost.output_price) * scale
    return None
