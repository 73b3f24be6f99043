"""Networks that classify a point set."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fer3d import PointSet, UserError
from fer3d_plugins.classifiers.torch_classifier import TorchClassifier

if TYPE_CHECKING:
    from torch import Tensor, nn

Width = Annotated[int, Field(ge=1, le=8192)]
Widths = Annotated[tuple[Width, ...], Field(min_length=1)]


class PointNet(TorchClassifier):
    """The same layers on every point, pooling over points, then dense layers."""

    name = "pointnet"
    takes = (PointSet,)
    citation = (
        "Qi, Su, Mo and Guibas (2017). PointNet: Deep Learning on Point Sets for 3D Classification "
        "and Segmentation."
    )

    widths: Widths = (64, 128, 1024)
    """The layers before pooling over the whole cloud."""
    pooling: Literal["max", "mean"] = "max"
    """The mean averages out noise in single points, and suits an `embedding`."""
    head: tuple[Width, ...] = (512, 256)
    """The hidden layers after it."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """The share of the head's hidden values that is dropped in training."""
    embedding: int = Field(0, ge=0, le=1024)
    """With 0 the network sees bare coordinates. Otherwise it sees this many features, learnt for
    each `slot` (such as a place on a landmark's curve) from the point's offset from its mean."""
    jitter: float = Field(0.0, ge=0, le=100)
    """Noise on each coordinate in training. A cloud's standard deviation is drawn from 0 to this
    many millimetres."""
    variation: float = Field(0.0, ge=0, le=100)
    """Noise in training that varies as clouds of one class do, so that no one's face can be learnt
    by heart. With 1 it is as strong as that variation. It needs slots."""

    def inputs(self, item: PointSet, /) -> tuple[np.ndarray, ...]:
        """The points, sorted so that not even rounding depends on their order."""
        points = item.points.astype(np.float32)
        slots = item.attributes.get("slot", np.empty(0))
        order = np.argsort(slots, kind="stable")
        if np.array_equal(slots[order], np.arange(len(points))):
            return (points[order],)
        if self.embedding or self.variation:
            raise UserError(
                f"classifier {self.name}: embedding and variation need points that are "
                "numbered from 0 by an attribute `slot`, as those of level_curves are. "
                "Set both to 0."
            )
        return (points[np.lexsort(points.T)],)

    def network(self, shape: tuple[int, ...], classes: int, /) -> "nn.Module":
        from fer3d_plugins.networks.point_networks import PointEncoder, PointNetwork

        encoder = PointEncoder(shape[0], self.embedding, self.jitter, self.variation)
        head, mean = (*self.head, classes), self.pooling == "mean"
        return PointNetwork(encoder, self._levels(), self.widths, head, self.dropout, mean)

    def adapt(self, network: "nn.Module", sample: Sequence["Tensor"], labels: "Tensor", /) -> None:
        from fer3d_plugins.networks.point_networks import PointNetwork

        assert isinstance(network, PointNetwork)
        network.encoder.adapt(sample[0], labels)

    def _levels(self) -> tuple[tuple[int, ...], ...]:
        return ()


class PointNet2(PointNet):
    """PointNet++: sampling, grouping and a PointNet on each group, level by level."""

    name = "pointnet2"
    citation = (
        "Qi, Yi, Su and Guibas (2017). PointNet++: Deep Hierarchical Feature Learning on Point "
        "Sets in a Metric Space."
    )

    levels: tuple[Widths, ...] = Field(((64, 64, 128), (128, 128, 256)), min_length=1)
    """The layers of each level's PointNet."""
    centres: tuple[Annotated[int, Field(ge=1)], ...] = (512, 128)
    """The most groups at each level. Their centres are chosen by farthest-point sampling."""
    neighbours: int = Field(16, ge=1, le=1024)
    """The most points in a group: those nearest to its centre."""
    widths: Widths = (256, 512, 1024)
    """The layers before pooling over the last level's groups."""

    @model_validator(mode="after")
    def _centres_for_each_level(self) -> Self:
        if len(self.centres) != len(self.levels):
            raise ValueError(
                f"levels has {len(self.levels)} entries, but centres has {len(self.centres)}. "
                "Give a number of centres for each level."
            )
        return self

    def inputs(self, item: PointSet, /) -> tuple[np.ndarray, ...]:
        """The points, then each level's groups as indices into the level below."""
        from scipy.spatial import KDTree

        from fer3d_plugins.geometry.sampling import farthest_points

        (points,) = super().inputs(item)
        cloud, groups = points.astype(float), []
        for count in self.centres:
            centres = cloud[farthest_points(cloud, min(count, len(cloud)))]
            members = KDTree(cloud).query(centres, min(self.neighbours, len(cloud)))[1]
            groups.append(members.reshape(len(centres), -1).astype(np.int32))
            cloud = centres
        return points, *groups

    def _levels(self) -> tuple[tuple[int, ...], ...]:
        return self.levels
