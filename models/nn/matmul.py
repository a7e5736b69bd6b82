"""Matrix products by the fastest float32 library for the processor at hand.

torch gives them to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN, which also comes
with torch, uses it on any.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# They are private to torch, and a build or a release may lack them.
ONEDNN_OPERATORS = ("_reorder_linear_weight", "_linear_pointwise")
# A smaller product takes less time than the call to oneDNN.
MIN_PACKED_WEIGHTS = 128 * 128
USUAL_ROWS = 256
ROW_STEPS = (16, 32, 64, 128)


def can_use_onednn() -> bool:
    has_operators = all(hasattr(torch.ops.mkldnn, name) for name in ONEDNN_OPERATORS)
    has_onednn = has_operators and torch.backends.mkldnn.is_available()
    return has_onednn and torch.backends.cpu.get_cpu_capability() == "AVX512"


def pack(module: nn.Module, name: str) -> None:
    """Lay a weight out for oneDNN, if that pays. It can then be neither trained nor saved."""
    weight = module.get_parameter(name)
    if weight.is_cpu and weight.numel() >= MIN_PACKED_WEIGHTS and can_use_onednn():
        packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), USUAL_ROWS)
        owner, _, attribute = name.rpartition(".")
        setattr(module.get_submodule(owner), attribute, nn.Parameter(packed, requires_grad=False))


def linear(rows: Tensor, weight: Tensor, bias: Tensor, gelu: bool = False) -> Tensor:
    """`F.linear`, for packed weights too."""
    if not weight.is_mkldnn:
        plain = F.linear(rows, weight, bias)
        return F.gelu(plain) if gelu else plain
    flat, activation = rows.flatten(0, -2), "gelu" if gelu else "none"
    product: Tensor = torch.ops.mkldnn._linear_pointwise(
        padded_rows(flat), weight, bias, activation, [], "none"
    )
    return product[: len(flat)].view(*rows.shape[:-1], -1)


def padded_rows(rows: Tensor) -> Tensor:
    """Pad the rows with zeros to one of a few sizes, as oneDNN keeps 0.5 MB of code for each."""
    step = next((size for size in ROW_STEPS if size >= len(rows)), ROW_STEPS[-1])
    n_missing = -len(rows) % step
    if n_missing:
        return torch.cat([rows, rows.new_zeros(n_missing, *rows.shape[1:])])
    return rows


class Linear(nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        return linear(rows, self.weight, self.bias)


def pack_linears(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, Linear):
            pack(module, "weight")
