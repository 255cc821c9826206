"""8-bit linear layers, which double an x86 CPU's speed and need a quarter of the memory.

Torch's own dynamic quantization picks one scale for a whole batch: a single outlier then
flattens the rest, and an item's score depends on its neighbours. Here each token has its own
scale, after a rotation that spreads outliers over all channels.
"""

import functools
import warnings
from typing import Any

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

_BLOCK = 64
# Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights would overflow.
_WEIGHT_LIMIT = 63
_INPUT_LIMIT = 127


@functools.cache
def _rotation(size: int) -> Tensor:
    return torch.tensor(hadamard(size) / size**0.5, dtype=torch.float32)


def _spread(rows: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Each row rotated and scaled to reach the limit, and the scales that undo that."""
    blocks = rows.shape[1] // _BLOCK
    across = blocks & -blocks  # The largest power of two that divides it.
    within = rows.reshape(-1, _BLOCK).float() @ _rotation(_BLOCK)
    rotated = (_rotation(across) @ within.view(-1, across, _BLOCK)).reshape(rows.shape)
    scales = rotated.abs().amax(-1, keepdim=True).clamp_min_(1e-12) / limit
    return rotated.div_(scales), scales


class Int8Linear(nn.Module):
    """Stands in for an `nn.Linear`. Rotating weights and inputs alike keeps their product."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        # A few rows at a time stay in the CPU's cache, and leave no large holes in the heap.
        parts = (_spread(rows, _WEIGHT_LIMIT) for rows in linear.weight.detach().split(64))
        rounded = [(rows.round_().to(torch.int8), scales) for rows, scales in parts]
        whole, scales = map(torch.cat, zip(*rounded, strict=True))
        zero_points = torch.zeros(linear.out_features, dtype=torch.long)
        # Deprecated, but its successor is three times slower at writing; torch is pinned for it.
        with warnings.catch_warnings(action="ignore"):
            weights = torch._make_per_channel_quantized_tensor(
                whole, scales.flatten().double(), zero_points, 0
            )
            self.packed = torch.ops.quantized.linear_prepack(weights, None)
        self.offset = None if linear.bias is None else linear.bias.detach().float()

    def forward(self, hidden: Tensor) -> Tensor:
        inputs, scales = _spread(hidden.flatten(0, -2), _INPUT_LIMIT)
        multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
        product = multiply(inputs, 1.0, 128, self.packed).mul_(scales).view(*hidden.shape[:-1], -1)
        return product if self.offset is None else product.add_(self.offset)


def _exact_attention(
    module: nn.Module, *tensors: Tensor, exact: bool, **options: Any
) -> tuple[Tensor, None]:
    """Attention whose result does not depend on where in a pack a prompt lies.

    In 32 bits, the order of a sum shows in its last digit, and rounding to 8 bits magnifies
    that into a score that moves by a point or two.
    """
    widened = (tensor.double() if exact else tensor for tensor in tensors)
    return sdpa_attention_forward(module, *widened, **options)[0].float(), None


def quantize(model: Any) -> None:
    """Swap the decoder's linear layers one by one, so that memory never holds both forms."""
    torch.backends.quantized.engine = "fbgemm"
    parents = [part for part in model.get_decoder().modules() if type(part) is not nn.Linear]
    for parent in parents:
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear and child.in_features % _BLOCK == 0:
                setattr(parent, name, Int8Linear(child))
    model.float()
    AttentionInterface.register("exact", _exact_attention)
    model.set_attn_implementation("exact")
