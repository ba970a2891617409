"""The Transformer's and the Conformer's blocks as they are exported: the same weights and values, in fewer operations.

Frames stay one matrix (segments * frames, dims), so that ONNX Runtime fuses each layer with its bias and has little
to transpose. The export's check holds these to the libraries' own blocks.
"""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import conv2d, glu, linear, silu


def transformer(block: Any, rows: Tensor, frames: int) -> Tensor:
    rows = rows + _attention(block.self_attn, block.norm1(rows), frames)
    return rows + block.linear2(block.linear1(block.norm2(rows)).relu())


def conformer(block: Any, rows: Tensor, frames: int) -> Tensor:
    rows = rows + _half_feed_forward(block.ffn1, rows)
    rows = rows + _attention(block.self_attn, block.self_attn_layer_norm(rows), frames)
    rows = rows + _convolution(block.conv_module, rows, frames)
    return block.final_layer_norm(rows + _half_feed_forward(block.ffn2, rows))


def _attention(layer: nn.MultiheadAttention, rows: Tensor, frames: int) -> Tensor:
    heads, dims = layer.num_heads, layer.head_dim
    query, key, value = (
        linear(rows, layer.in_proj_weight[part], layer.in_proj_bias[part]).view(-1, frames, heads, dims).transpose(1, 2)
        for part in (slice(index * heads * dims, (index + 1) * heads * dims) for index in range(3))
    )
    attended = (query @ key.transpose(2, 3) * dims**-0.5).softmax(dim=3) @ value
    return layer.out_proj(attended.transpose(1, 2).reshape(-1, heads * dims))


def _half_feed_forward(module: Any, rows: Tensor) -> Tensor:
    norm, widen, _, _, narrow, _ = module.sequential
    return narrow(silu(widen(norm(rows)))) * 0.5


def _convolution(module: Any, rows: Tensor, frames: int) -> Tensor:
    """In two dimensions, for which alone ONNX Runtime has a fast depthwise kernel."""
    widen, _, depthwise, norm, _, narrow, _ = module.sequential
    gated = glu(linear(module.layer_norm(rows), widen.weight[..., 0], widen.bias))
    maps = gated.view(-1, 1, frames, depthwise.groups).permute(0, 3, 1, 2)
    maps = conv2d(maps, depthwise.weight[:, :, None], depthwise.bias, 1, (0, *depthwise.padding), 1, depthwise.groups)
    maps = nn.functional.batch_norm(maps, norm.running_mean, norm.running_var, norm.weight, norm.bias, eps=norm.eps)
    return linear(silu(maps.permute(0, 2, 3, 1).reshape(-1, depthwise.groups)), narrow.weight[..., 0], narrow.bias)
