"""Expressions synthesised by non-rigid registration."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from fer3d import LANDMARK_NAMES, Record, Scan
from fer3d_plugins.points.citation import POINTS_PAPER
from fer3d_plugins.points.references import ReferenceAugmenter


class Cpd(ReferenceAugmenter):
    """Coherent Point Drift moves a neutral reference's whole mesh toward each training scan.

    The new scan has the target's label, and the reference's triangles and fine detail.
    """

    name = "cpd"
    citation = POINTS_PAPER

    fit: Literal["landmarks", "dense"] = "landmarks"
    """Register the 68 landmarks, or points spread over the two meshes."""
    points: int = Field(3200, ge=10, le=100_000)
    """The most points that a dense fit takes from each mesh. Time grows with their square."""
    beta: float = Field(2.0, ge=0.05, le=100)
    """The width of the field's kernel, in RMS radii of the points. Wider is smoother."""
    stiffness: float = Field(2.0, ge=1e-3, le=1e6)
    """The weight of smoothness against fit: CPD's lambda."""
    outliers: float = Field(0.0, ge=0, lt=1)
    """The share of target points that are expected to match nothing: CPD's w."""
    iterations: int = Field(30, ge=1, le=10_000)
    """Steps of expectation and maximisation."""

    def recipes(self, records: Sequence[Record], seed: int, /) -> list[Record]:
        return [self.recipe(target, reference) for target, reference in self.pairs(records, seed)]

    def deform(
        self, reference: Scan, points: np.ndarray, others: Sequence[Sequence[Scan]]
    ) -> Iterator[np.ndarray]:
        from fer3d_plugins.points.cpd import MovingCloud

        cloud = MovingCloud(self._cloud(reference), self.beta)
        lifted = cloud.lift(points)
        # A fit on landmarks takes less time than the trip to a GPU.
        device = self.torch_device() if self.fit == "dense" else None
        gpu = device if device and device.type == "cuda" else None
        for (target,) in others:
            drift = cloud.register(
                self._cloud(target), self.stiffness, self.outliers, self.iterations, gpu
            )
            yield drift.move(lifted)

    def _cloud(self, scan: Scan) -> np.ndarray:
        if self.fit == "landmarks":
            return scan.points(LANDMARK_NAMES[:68])
        from fer3d_plugins.geometry.sampling import farthest_points

        # Sorted, so that vertex order has no effect.
        surface = np.unique(scan.vertices[np.unique(scan.triangles)], axis=0)
        return surface[farthest_points(surface, min(self.points, len(surface)))]
