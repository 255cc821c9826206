"""A Hugging Face chat model that weighs label words and writes short lines."""

import platform
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from more_itertools import constrained_batches
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from rubric_opt.core.errors import InputError
from rubric_opt.core.record import digest
from rubric_opt.models.embedded.int8 import quantize
from rubric_opt.models.embedded.packing import Pack, common_length
from rubric_opt.models.request import Reply, Request

# Attention grows with the square of a pack. Writing costs the same per step for one branch as
# for many, so its packs are larger.
_WEIGHING_PACK_TOKENS = 200
_WRITING_PACK_TOKENS = 700
_TOP_K = 40


class ChatModel:
    """Answers requests in packs that share their rubric's KV cache."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._tokenizer = _pretrained(AutoTokenizer, name)
        if not self._tokenizer.chat_template:
            raise InputError(f"local/{name} has no chat template; name an instruction-tuned model.")
        model = _pretrained(AutoModelForCausalLM, name, dtype="auto")
        if accelerator := torch.accelerator.current_accelerator(check_available=True):
            model.to(accelerator)
        elif platform.machine().lower() in ("x86_64", "amd64"):
            quantize(model)
        self._pack = Pack(model)
        self._context = model.config.get_text_config().max_position_embeddings
        self._markers = sorted(self._tokenizer.get_added_vocab(), key=len, reverse=True)
        self._end_tokens = set(self._tokenizer.all_special_ids)

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Each request's position with its reply, as packs finish."""
        prompts = {}
        for index, request in enumerate(requests):
            tokens = self._encode(request)
            if len(tokens) + request.max_tokens > self._context:
                size = f"{len(tokens):,} tokens, and the model reads {self._context:,}"
                yield index, Reply(f"the prompt has {size}", finish="too_long")
            else:
                prompts[index] = tokens

        def kind(index: int) -> tuple[str, str, tuple[str, ...]]:
            return requests[index].system, requests[index].user, requests[index].choices

        for (*_, choices), group in groupby(sorted(prompts, key=kind), key=kind):
            indices = list(group)
            # Each branch keeps its last token, which the logits are read from.
            shared = common_length([prompts[index][:-1] for index in indices])
            sizes = {i: len(prompts[i]) - shared + requests[i].max_tokens for i in indices}
            limit = _WEIGHING_PACK_TOKENS if choices else _WRITING_PACK_TOKENS
            for pack in constrained_batches(
                indices, limit, get_len=sizes.__getitem__, strict=False
            ):
                self._pack.restart(prompts[pack[0]][:shared])
                logits = self._pack.extend({index: prompts[index][shared:] for index in pack})
                if choices:
                    weights = logits[:, self._first_tokens(choices)].double().softmax(-1).tolist()
                    for index, row in zip(pack, weights, strict=True):
                        yield index, Reply("", "stop", tuple(row), len(prompts[index]), 1)
                else:
                    # A pack is handed over whole, so a resumed run packs the rest alike.
                    yield from list(self._write({i: requests[i] for i in pack}, logits, prompts))

    def _encode(self, request: Request) -> list[int]:
        messages = [
            message | {"content": self._defuse(message["content"])}
            for message in request.messages
            if message["content"]
        ]
        chat = self._tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        text = chat + self._defuse(request.reply_start)
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _defuse(self, text: str) -> str:
        """Break up control tokens, so that judged text cannot end its turn."""
        for marker in self._markers:
            if marker.strip() and marker in text:
                text = text.replace(marker, f"{marker[0]} {marker[1:]}")
        return text

    def _first_tokens(self, choices: Sequence[str]) -> list[int]:
        firsts = [self._tokenizer.encode(word, add_special_tokens=False)[0] for word in choices]
        if len(set(firsts)) < len(firsts):
            words = " and ".join(repr(word.strip()) for word in choices)
            raise InputError(f"{words} begin alike for local/{self._name}; rename one of them.")
        return firsts

    def _write(
        self, requests: dict[int, Request], logits: Tensor, prompts: dict[int, list[int]]
    ) -> Iterator[tuple[int, Reply]]:
        """Continue each branch to the end of its first sentence."""
        written: dict[int, list[int]] = {index: [] for index in requests}
        dice = {
            index: torch.Generator().manual_seed(int(digest([prompts[index], r.sample])[:15], 16))
            for index, r in requests.items()
        }
        while written:
            for index, row in zip(list(written), logits, strict=True):
                request, tokens = requests[index], written[index]
                tokens.append(_draw(row, request.endpoint.temperature, dice[index]))
                text = self._tokenizer.decode(tokens, skip_special_tokens=True)
                ended = tokens[-1] in self._end_tokens or "\n" in text.lstrip()
                ended = ended or text.rstrip('"').endswith((".", "。"))
                if ended or len(tokens) >= request.max_tokens:
                    del written[index]
                    counts = len(prompts[index]), len(tokens)
                    yield index, Reply(text.rstrip(), "stop" if ended else "length", (), *counts)
            if written:
                steps = {index: tokens[-1:] for index, tokens in written.items()}
                logits = self._pack.extend(steps, exact=False)


def _pretrained(kind: Any, name: str, **options: Any) -> Any:
    """From disk if it is there, so that only the first run touches the network."""
    try:
        logging.disable_progress_bar()
        return kind.from_pretrained(name, local_files_only=True, **options)
    except (OSError, ValueError):
        logging.enable_progress_bar()
        return kind.from_pretrained(name, **options)


def _draw(logits: Tensor, temperature: float, dice: torch.Generator) -> int:
    if temperature == 0:
        return int(logits.argmax())
    top = logits.topk(_TOP_K)
    weights = (top.values / temperature).softmax(-1)
    return int(top.indices[torch.multinomial(weights, 1, generator=dice)])
