"""PointNet and PointNet++ as torch modules."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fer3d_plugins.networks.geometric import MLP
from fer3d_plugins.networks.pooling import PooledMlp


class PointEncoder(nn.Module):
    """Gives each point's place on a common scale, and the features that the first layer sees.

    With an `embedding`, a point's features come from its slot: its offset from the slot's mean
    place in training, through an affine map that is learnt for that slot.
    """

    mean: Tensor
    spread: Tensor
    radius: Tensor
    deviations: Tensor

    def __init__(self, slots: int, embedding: int, jitter: float, variation: float) -> None:
        super().__init__()
        self.jitter, self.variation, self.channels = jitter, variation, embedding or 3
        self.register_buffer("mean", torch.zeros(slots if embedding else 1, 3))
        self.register_buffer("spread", torch.ones(()))
        self.register_buffer("radius", torch.ones(()))
        # Never saved: these are people's faces, and only training needs them.
        self.register_buffer("deviations", torch.empty(0), persistent=False)
        self.maps = nn.Parameter(torch.randn(slots, 4, embedding) * 0.01) if embedding else None

    def adapt(self, points: Tensor, labels: Tensor) -> None:
        """Learn the scales from training clouds (clouds, points, 3)."""
        centre = points.mean((0, 1))
        self.mean[:] = centre if self.maps is None else points.mean(0)
        self.spread.copy_((points - self.mean).std().clamp(min=1e-6))
        self.radius.copy_((points - centre).std().clamp(min=1e-6))
        if self.variation:
            self.deviations = points.flatten(1).clone()
            for label in labels.unique():
                self.deviations[labels == label] -= self.deviations[labels == label].mean(0)
            self.deviations /= len(points) ** 0.5

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        if self.training and self.variation:
            mix = torch.randn(len(points), len(self.deviations), device=points.device)
            points = points + self.variation * (mix @ self.deviations).view_as(points)
        if self.training and self.jitter:
            # Of every strength, or a clean cloud would be unlike all that the network has seen.
            strength = self.jitter * torch.rand(len(points), 1, 1, device=points.device)
            points = points + strength * torch.randn_like(points)
        features = (points - self.mean) / self.spread
        if self.maps is not None:
            features = torch.einsum("bnk,nkc->bnc", features, self.maps[:, :3]) + self.maps[:, 3]
        return points / self.radius, features


class SetAbstraction(nn.Module):
    """torch-geometric's `PointNetConv` over groups of one size."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.pool = PooledMlp([channels + 3, *widths])

    def forward(self, places: Tensor, features: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
        """`groups` (clouds, centres, members) indexes each cloud's points, the centre first."""
        size = self.pool.block_size(groups[0].numel(), places)
        centres, blocks = [], []
        for rows, members in zip(
            torch.cat([features, places], 2).split(size), groups.split(size), strict=True
        ):
            first = torch.arange(len(rows), device=rows.device)[:, None, None] * rows.shape[1]
            block = rows.flatten(0, 1).index_select(0, (members + first).flatten())
            block = block.view(-1, groups.shape[2], rows.shape[2])
            centres.append(block.detach()[:, 0, -3:].clone())
            block.detach()[..., -3:] -= centres[-1][:, None]
            blocks.append(block)
        shape = groups.shape[:2]
        return torch.cat(centres).unflatten(0, shape), self.pool(blocks).unflatten(0, shape)


class PointNetwork(nn.Module):
    """Set abstraction for each of `levels`, then a PointNet on what remains: with none, on all."""

    def __init__(
        self,
        encoder: PointEncoder,
        levels: Sequence[Sequence[int]],
        widths: Sequence[int],
        head: Sequence[int],
        dropout: float,
        mean: bool,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        channels = [encoder.channels, *(level[-1] for level in levels)]
        self.levels = nn.ModuleList(map(SetAbstraction, channels, levels))
        self.pool = PooledMlp([channels[-1] + (3 if levels else 0), *widths], mean)
        # Means over many points differ little between clouds, so they are scaled up again.
        self.rescale = nn.BatchNorm1d(widths[-1]) if mean else nn.Identity()
        self.head = MLP([widths[-1], *head], dropout=float(dropout))

    def forward(self, points: Tensor, *groups: Tensor) -> Tensor:
        places, features = self.encoder(points)
        for level, members in zip(self.levels, groups, strict=True):
            places, features = level(places, features, members)
        if groups:
            features = torch.cat([features, places], 2)
        size = self.pool.block_size(features.shape[1], features)
        return self.head(self.rescale(self.pool(list(features.split(size)))))
