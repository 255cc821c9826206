"""Many prompts in one forward pass, with no padding and their common start computed once."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

SHARED = -1


class Pack:
    """One token sequence, in which a mask lets each branch see the shared start and itself."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._cache = DynamicCache()
        self._shared: list[int] = []
        self._owners: list[int] = []
        self._lengths: dict[int, int] = {}

    def restart(self, shared: Sequence[int]) -> None:
        """Drop all branches and begin from these tokens, reusing what the last start had."""
        kept = common_length([self._shared, shared])
        if kept == 0:
            self._cache = DynamicCache()
        elif kept < len(self._owners):
            self._cache.crop(kept - len(self._owners))
        self._shared, self._owners, self._lengths = list(shared[:kept]), [SHARED] * kept, {}
        if kept < len(shared):
            self.extend({SHARED: shared[kept:]})
        self._shared = list(shared)

    def extend(self, branches: Mapping[int, Sequence[int]], *, exact: bool = True) -> Tensor:
        """Append tokens to each branch; returns the next token's logits, a row per branch.

        Without `exact`, a step is quicker, but its last digits depend on the other branches.
        """
        tokens: list[int] = []
        owners: list[int] = []
        positions: list[int] = []
        ends = []
        for owner, more in branches.items():
            start = self._lengths.get(owner, len(self._shared))
            self._lengths[owner] = start + len(more)
            tokens += more
            owners += [owner] * len(more)
            positions += range(start, start + len(more))
            ends.append(len(tokens) - 1)
        device, dtype = self._model.device, self._model.dtype
        keys = torch.tensor(self._owners + owners, device=device)
        related = (keys == SHARED) | (keys == torch.tensor(owners, device=device)[:, None])
        visible = related.tril(len(self._owners))
        mask = torch.zeros(visible.shape, dtype=dtype, device=device)
        self._owners += owners
        with torch.inference_mode():
            logits: Tensor = self._model(
                input_ids=torch.tensor([tokens], device=device),
                position_ids=torch.tensor([positions], device=device),
                attention_mask=mask.masked_fill_(~visible, torch.finfo(dtype).min)[None, None],
                cache=self._cache,
                logits_to_keep=torch.tensor(ends, device=device),
                exact=exact,
            ).logits
        return logits[0].float().cpu()


def common_length(sequences: Sequence[Sequence[int]]) -> int:
    """How many leading tokens all the sequences share."""
    columns = zip(*sequences, strict=False)
    shortest = min(map(len, sequences))
    return next((i for i, column in enumerate(columns) if len(set(column)) > 1), shortest)
