"""BiMap, ReEig and LogEig in torch, without ever forming a full-size covariance matrix.

W.T @ cov(X) @ W is cov(X @ W), so the observations are projected first. With orthonormal W, a
ridge added before the projection equals one added after it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fer3d import Covariances
from fer3d_plugins.spd_heads.tangent import upper_triangle

#: Scales the softmax layer, so that one learning rate suits it and the BiMaps at any size.
SOFTMAX_GAIN = 30


class FactoredSpdNet(nn.Module):
    """For each of `weights`, a BiMap and a ReEig; then LogEig. Covariances are scaled first."""

    def __init__(
        self, weights: Sequence[np.ndarray], scale: float, ridge: float, threshold: float
    ) -> None:
        super().__init__()
        self.weights = nn.ParameterList(torch.tensor(w, dtype=torch.float32) for w in weights)
        self.scale, self.ridge, self.threshold = scale, ridge, threshold

    def forward(
        self, items: Sequence[Covariances], weights: Sequence[Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Descriptors (items, regions, values), and the share of eigenvalues that ReEig raised."""
        first, *others = self.weights if weights is None else weights
        ridge = self.ridge * torch.eye(first.shape[1], device=first.device)
        matrices = _project(items, first) * self.scale + ridge
        matrices, clipped = _Rectify.apply(matrices, self.threshold, not others)
        for count, weight in enumerate(others, 1):
            matrices = weight.T @ matrices @ weight
            matrices, _ = _Rectify.apply(matrices, self.threshold, count == len(others))
        places, factors = (torch.from_numpy(a) for a in upper_triangle(matrices.shape[-1]))
        return matrices.flatten(-2)[..., places] * factors.to(matrices), clipped


class Trainer:
    """Trains a network's BiMaps under a softmax layer over all regions, which is then dropped."""

    def __init__(self, network: FactoredSpdNet, regions: int, classes: int, rate: float) -> None:
        self.network = network
        last = network.weights[-1]
        values = regions * last.shape[1] * (last.shape[1] + 1) // 2
        self.softmax = last.new_zeros(values, classes).requires_grad_()
        self.gain = SOFTMAX_GAIN / values**0.5
        self.optimizer = torch.optim.Adam([*network.parameters(), self.softmax], rate)

    def weights(self) -> list[Tensor]:
        return [orthonormal(weight) for weight in self.network.weights]

    def step(self, items: Sequence[Covariances], labels: np.ndarray) -> tuple[float, float]:
        """One update. Gives the loss and the share of eigenvalues clipped."""
        descriptors, clipped = self.network(items, self.weights())
        # All scans' logarithms share a large offset, which would swamp the gradient.
        logits = (descriptors - descriptors.mean(0)).flatten(1) @ self.softmax * self.gain
        loss = nn.functional.cross_entropy(logits, torch.tensor(labels, device=logits.device))
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item(), clipped.item()


def orthonormal(weight: Tensor) -> Tensor:
    """Gram-Schmidt on the columns, so that an ordinary optimiser can move the weight freely."""
    q, r = torch.linalg.qr(weight)
    return q * r.diagonal().sign()


def _project(items: Sequence[Covariances], weight: Tensor) -> Tensor:
    """`weight.T @ C @ weight` for each region of each item."""

    def stacked(arrays: list[Any]) -> Tensor:
        return torch.from_numpy(np.array(arrays, np.float32)).to(weight.device)

    if any(item.observations is None for item in items):
        return weight.T @ stacked([item.matrices() for item in items]) @ weight
    if len({np.asarray(item.observations).shape for item in items}) > 1:
        return torch.cat([_project([item], weight) for item in items])
    observations = stacked([item.observations for item in items])
    regions = stacked([item.regions for item in items])
    # As a 1 x 1 convolution the product goes to oneDNN, which on AMD is twice as fast as MKL.
    maps = observations[:, None].permute(0, 3, 1, 2)
    projected = nn.functional.conv2d(maps, weight.T[:, :, None, None]).permute(0, 2, 3, 1)
    return _Covariance.apply(projected, regions / regions.sum(-1, keepdim=True))


class _Covariance(torch.autograd.Function):
    """Of rows (items, 1, n, d) under shares (items, regions, n), with a one-product gradient."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, shares: Tensor) -> Tensor:
        centred = rows - (shares @ rows[:, 0])[:, :, None]
        weighted = centred * shares[..., None]
        ctx.save_for_backward(weighted)
        return weighted.mT @ centred

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        # The mean adds nothing, as the weighted rows sum to zero.
        return (ctx.saved_tensors[0] @ (gradient + gradient.mT)).sum(1, keepdim=True), None


class _Rectify(torch.autograd.Function):
    """ReEig and, if asked, LogEig, from one eigendecomposition.

    The gradient is Daleckii and Krein's, which stays finite where eigenvalues repeat.
    """

    @staticmethod
    def forward(ctx: Any, matrices: Tensor, floor: float, log: bool) -> tuple[Tensor, Tensor]:
        values, vectors = torch.linalg.eigh(matrices)
        # In double precision, the gradient's differences of close values lose nothing.
        values = values.double()
        raised, kept = values.clamp(min=floor), values >= floor
        changed, slopes = (raised.log(), kept / raised) if log else (raised, kept.double())
        ctx.save_for_backward(values, changed, slopes, vectors)
        clipped = 1 - kept.float().mean()
        ctx.mark_non_differentiable(clipped)
        return (vectors * changed.to(vectors)[..., None, :]) @ vectors.mT, clipped

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor, None, None]:
        values, changed, slopes, vectors = ctx.saved_tensors
        gaps, rises = (v[..., None] - v[..., None, :] for v in (values, changed))
        quotients = torch.where(gaps == 0, slopes[..., None], rises / gaps).to(vectors)
        inner = vectors.mT @ (gradient + gradient.mT) @ vectors
        return vectors @ (inner * quotients / 2) @ vectors.mT, None, None
