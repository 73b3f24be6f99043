"""A shared MLP over groups of points, then each group's maximum or mean.

The result is that of torch-geometric's `MLP` followed by pooling, in far less memory and time. A
linear layer's batch statistics follow from its input's mean and covariance, so batch norm folds
into the weights. Rows then pass in blocks that fit the processor's cache, one array is kept for
each hidden layer, and of the last and widest layer only the maxima are kept.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fer3d_plugins.jit import vector_kernel
from fer3d_plugins.networks.geometric import MLP

#: About this many values of the widest layer are computed at once on a CPU.
BLOCK = 1 << 20


class PooledMlp(nn.Module):
    """Linear, batch norm and ReLU for each of `widths` after the first, then pooling."""

    def __init__(self, widths: Sequence[int], mean: bool = False) -> None:
        super().__init__()
        self.mean = mean
        # Batch norm cancels a bias.
        self.mlp = MLP(list(widths), plain_last=False, bias=False)

    def block_size(self, rows: int, like: Tensor) -> int:
        """How many items of `rows` rows each to put in a block."""
        return len(like) if like.is_cuda else max(BLOCK // (rows * self.mlp.out_channels), 1)

    def forward(self, blocks: list[Tensor]) -> Tensor:
        """From blocks of (groups, points, channels) to (all groups, last width)."""
        *hidden, last = zip(self.mlp.lins, self.mlp.norms, strict=True)
        for linear, norm in hidden:
            weight, bias = _fold(linear.weight, norm.module, blocks)
            blocks = [_layer(block, weight, bias) for block in blocks]
        weight, bias = _fold(last[0].weight, last[1].module, blocks)
        if self.mean:
            return torch.cat([_layer(block, weight, bias).mean(1) for block in blocks])
        return (_linear_max(blocks, weight) + bias).relu_()


def _layer(block: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.addmm(bias, block.flatten(0, 1), weight.T).relu_().unflatten(0, block.shape[:2])


def _fold(weight: Tensor, norm: nn.BatchNorm1d, blocks: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The weight and bias of one linear layer that does the work of `weight` and then `norm`."""
    assert norm.running_mean is not None
    assert norm.running_var is not None
    assert norm.momentum is not None
    mean, variance = norm.running_mean, norm.running_var
    if norm.training:
        count = sum(block.shape[0] * block.shape[1] for block in blocks)
        sums, products = zip(*(_Moments.apply(b.flatten(0, 1)) for b in blocks), strict=True)
        centre = sum(sums[1:], sums[0]) / count
        covariance = sum(products[1:], products[0]) / count - torch.outer(centre, centre)
        mean, variance = weight @ centre, ((weight @ covariance) * weight).sum(1).clamp(min=0)
        with torch.no_grad():
            norm.running_mean.lerp_(mean, norm.momentum)
            norm.running_var.lerp_(variance * count / (count - 1), norm.momentum)
    scale = norm.weight * torch.rsqrt(variance + norm.eps)
    return weight * scale[:, None], norm.bias - mean * scale


class _Moments(torch.autograd.Function):
    """The sum of rows and of their outer products, with one product in the backward pass."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(rows)
        return rows.sum(0), rows.T @ rows

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> Tensor:
        return torch.addmm(slopes[0], ctx.saved_tensors[0], slopes[1] + slopes[1].T)


def _linear_max(blocks: list[Tensor], weight: Tensor) -> Tensor:
    if weight.is_cuda:
        return torch.cat([functional.linear(block, weight).max(1).values for block in blocks])
    return _LinearMax.apply(weight, *(block.contiguous() for block in blocks))


class _LinearMax(torch.autograd.Function):
    """Only the winning point of each group and channel has a gradient, so visit only those."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, *blocks: Tensor) -> Tensor:
        ctx.save_for_backward(weight, *blocks)
        ctx.sizes = [len(block) for block in blocks]
        maxima = weight.new_empty(sum(ctx.sizes), len(weight))
        ctx.winners = torch.zeros(maxima.shape, dtype=torch.int32).split(ctx.sizes)
        # One buffer for all blocks: one each would leave the heap in fragments of that size.
        buffer = weight.new_empty(max(ctx.sizes), blocks[0].shape[1], len(weight))
        for block, best, winners in zip(blocks, maxima.split(ctx.sizes), ctx.winners, strict=True):
            values = torch.matmul(block, weight.T, out=buffer[: len(block)])
            _maxima(values.numpy(), best.numpy(), winners.numpy())
        return maxima

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, ...]:
        weight, *blocks = (saved.detach().numpy() for saved in ctx.saved_tensors)
        to_weight, *to_blocks = (np.zeros_like(array) for array in (weight, *blocks))
        for k, slope in enumerate(slopes[0].contiguous().split(ctx.sizes)):
            _scatter(
                blocks[k], weight, ctx.winners[k].numpy(), slope.numpy(), to_blocks[k], to_weight
            )
        return tuple(torch.from_numpy(array) for array in (to_weight, *to_blocks))


@vector_kernel
def _maxima(values: np.ndarray, maxima: np.ndarray, winners: np.ndarray) -> None:
    groups, points, channels = values.shape
    for g in range(groups):
        best, winner = maxima[g], winners[g]
        for c in range(channels):
            best[c] = values[g, 0, c]
        for p in range(1, points):
            row = values[g, p]
            for c in range(channels):
                value, held, holder = row[c], best[c], winner[c]
                best[c] = value if value > held else held
                winner[c] = np.int32(p) if value > held else holder


@vector_kernel
def _scatter(
    block: np.ndarray,
    weight: np.ndarray,
    winners: np.ndarray,
    slopes: np.ndarray,
    to_block: np.ndarray,
    to_weight: np.ndarray,
) -> None:
    for g in range(len(block)):
        for c in range(len(weight)):
            slope, p = slopes[g, c], winners[g, c]
            if slope != 0:
                for k in range(weight.shape[1]):
                    to_block[g, p, k] += slope * weight[c, k]
                for k in range(weight.shape[1]):
                    to_weight[c, k] += slope * block[g, p, k]
