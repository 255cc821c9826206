"""Free-form writing with the embedded model, which the DSPy optimizers' proposers need."""

import functools
from collections.abc import Callable
from typing import Any

import dspy
import torch
from dspy.adapters.base import prompt_to_openai_messages

from rubric_opt.core.endpoint import Endpoint
from rubric_opt.core.record import digest
from rubric_opt.models.embedded.chat import ChatModel, _draw
from rubric_opt.models.request import Reply, Request

_MOST_TOKENS = 200
_TEMPERATURE = 0.8
"""The same as our own Reflector's, for this model."""


class _Writer(ChatModel):
    """Writes on past the first sentence, where the product stops."""

    def write(self, request: Request) -> Reply:
        prompt = self._encode(request)
        if len(prompt) + request.max_tokens > self._context:
            raise ValueError(f"The prompt's {len(prompt):,} tokens are too many for the model.")
        dice = torch.Generator().manual_seed(int(digest([prompt, request.sample])[:15], 16))
        self._pack.restart(prompt[:-1])
        tokens, text = prompt[-1:], ""
        while len(tokens) <= request.max_tokens and "</" not in text:
            [logits] = self._pack.extend({0: tokens[-1:]}, exact=False)
            tokens.append(_draw(logits, _TEMPERATURE, dice))
            if tokens[-1] in self._end_tokens:
                break
            text = self._tokenizer.decode(tokens[1:])
        return Reply(text.partition("</")[0].strip(), "stop", (), len(prompt), len(tokens) - 1)


_writer = functools.cache(_Writer)


def write(request: Request) -> Reply:
    """Up to a closing tag or the end of the turn. What is cut off for length is kept."""
    return _writer(request.endpoint.name).write(request)


class BegunReplyAdapter(dspy.XMLAdapter):
    """DSPy's default prompt, with the reply's one tag opened for the model.

    A small model seldom keeps to a format unaided, and the optimizer would lose the proposal.
    """

    def __init__(self, endpoint: Endpoint, ask: Callable[[Request], Reply], seed: int) -> None:
        super().__init__()
        self._endpoint, self._ask = endpoint, ask
        self._sample = 10_000 * seed

    def __call__(
        self, lm: Any, lm_kwargs: Any, signature: Any, demos: Any, inputs: dict[str, Any]
    ) -> list[dict[str, Any]]:
        [field] = signature.output_fields
        messages = prompt_to_openai_messages(self.format(signature, demos, inputs))
        system, user = (message["content"] for message in messages)
        self._sample += 1
        begun: dict[str, Any] = {"sample": self._sample, "reply_start": f"<{field}>\n"}
        request = Request("reflector", self._endpoint, system, user, _MOST_TOKENS, **begun)
        return [{field: self._ask(request).text}]
