"""Free-form writing with the embedded model, which the DSPy optimizers' proposers need."""

from collections.abc import Callable
from typing import Any

import dspy
import torch

from rubric_opt.core.endpoint import Endpoint
from rubric_opt.core.record import digest
from rubric_opt.models.cache import Cache, request_key
from rubric_opt.models.embedded.chat import _draw
from rubric_opt.models.embedded.engine import _load
from rubric_opt.models.request import Reply, Request

_MOST_TOKENS = 100
"""The model seldom stops by itself, and a peer pays for a long instruction in every verdict."""
_TEMPERATURE = 0.8
"""The same as our own Reflector's, for this model."""


def _written(request: Request) -> Reply:
    """Goes on past the first sentence, where the product stops, so it uses the engine's insides."""
    model = _load(request.endpoint.name)
    prompt = model._encode(request)
    if len(prompt) + request.max_tokens > model._context:
        raise ValueError(f"The prompt's {len(prompt):,} tokens are too many for the model.")
    dice = torch.Generator().manual_seed(int(digest([prompt, request.sample])[:15], 16))
    model._pack.restart(prompt[:-1])
    tokens: list[int] = []
    while len(tokens) < request.max_tokens and model._end_tokens.isdisjoint(tokens[-1:]):
        [logits] = model._pack.extend({0: (tokens or prompt)[-1:]}, exact=False)
        tokens.append(_draw(logits, _TEMPERATURE, dice))
    text = model._tokenizer.decode(tokens, skip_special_tokens=True)
    return Reply(text.strip(), "stop", (), len(prompt), len(tokens))


def write(request: Request, cache: Cache) -> Reply:
    """Up to the end of the turn, or as much as fits."""
    key = request_key(request)
    if (reply := cache.reply(key)) is None:
        reply = _written(request)
        cache.keep(key, reply)
    return reply


class ProseAdapter(dspy.Adapter):
    """A proposer's own instructions and inputs in plain prose, with the reply begun for the model.

    Given DSPy's XML or JSON format, a small model mostly repeats the format's placeholders.
    """

    def __init__(self, endpoint: Endpoint, ask: Callable[[Request], Reply], seed: int) -> None:
        super().__init__()
        self._endpoint, self._ask = endpoint, ask
        self._sample = 10_000 * seed

    def __call__(
        self, lm: Any, lm_kwargs: Any, signature: Any, demos: Any, inputs: dict[str, Any]
    ) -> list[dict[str, Any]]:
        [field] = signature.output_fields
        given = [
            f"{_words(name)}:\n{inputs[name]}" for name in signature.input_fields if name in inputs
        ]
        prompt = "\n\n".join([*given, signature.instructions])
        self._sample += 1
        # MIPRO's notes on the data take minutes, so all seeds share one set.
        sample = 0 if field in ("observations", "summary") else self._sample
        begun: dict[str, Any] = {"sample": sample, "reply_start": f"{_words(field)}:"}
        request = Request("reflector", self._endpoint, "", prompt, _MOST_TOKENS, **begun)
        text = self._ask(request).text
        return [{field: text[: text.rfind(".") + 1] or text}]


def _words(name: str) -> str:
    return name.replace("_", " ").capitalize()
