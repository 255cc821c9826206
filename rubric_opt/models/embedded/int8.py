"""8-bit linear layers, which double a CPU's speed and quarter the memory.

Torch's own dynamic quantization picks one scale for a whole batch: a single outlier then
flattens the rest, and an item's score depends on its neighbours. Here each token has its own
scale, after a rotation that spreads outliers over many channels.
"""

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

BLOCK = 64
_ROTATION = torch.tensor(hadamard(BLOCK) / BLOCK**0.5, dtype=torch.float32)
# Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights would overflow.
_WEIGHT_LIMIT = 63
_INPUT_LIMIT = 127


def _quantize(rows: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Whole numbers within the limit, and each row's scale."""
    rotated = (rows.reshape(-1, BLOCK).float() @ _ROTATION).view(rows.shape)
    scales = rotated.abs().amax(-1, keepdim=True).clamp_min_(1e-12) / limit
    return rotated.div_(scales).round_(), scales


class Int8Linear(nn.Module):
    """Stands in for an `nn.Linear`. Rotating weights and inputs alike keeps their product."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weights, scales = _quantize(linear.weight.detach(), _WEIGHT_LIMIT)
        self.packed = torch.ops.onednn.qlinear_prepack(weights.to(torch.int8), None)
        self.scales = scales.flatten()
        self.zero_points = torch.zeros(linear.out_features, dtype=torch.long)
        self.offset = None if linear.bias is None else linear.bias.detach().float()

    def forward(self, hidden: Tensor) -> Tensor:
        inputs, scales = _quantize(hidden.flatten(0, -2), _INPUT_LIMIT)
        unsigned = inputs.add_(128).to(torch.uint8)
        weights = (self.packed, self.scales, self.zero_points, None)
        float_output = (1.0, 0, torch.float32, "none", [], "")
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, *weights, *float_output
        )
        product = product.mul_(scales).view(*hidden.shape[:-1], -1)
        return product if self.offset is None else product.add_(self.offset)


def quantize(decoder: nn.Module) -> None:
    """Swap the decoder's linear layers one by one, so that memory never holds both forms."""
    for parent in [module for module in decoder.modules() if type(module) is not nn.Linear]:
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear and child.in_features % BLOCK == 0:
                setattr(parent, name, Int8Linear(child))
