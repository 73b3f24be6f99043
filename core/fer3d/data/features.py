"""What representations, extractors and fitted steps give."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fer3d.data.item import Item


@dataclass(frozen=True, eq=False)
class Image(Item):
    """`pixels` (rows, columns, 1 or 3) float32 from 0 to 1, top row first."""

    noun = "an image"
    pixels: np.ndarray


@dataclass(frozen=True, eq=False)
class PointSet(Item):
    """`points` (n, 3) in millimetres, and named `attributes` with a row for each point."""

    noun = "a point set"
    points: np.ndarray
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"points": self.points, **self.attributes}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(arrays["points"], {k: v for k, v in arrays.items() if k != "points"})


@dataclass(frozen=True, eq=False)
class Covariances(Item):
    """A covariance matrix for each of r regions, which lie at `positions` (r, 2 or 3).

    Give either the matrices as `dense` (r, d, d), or `observations` (n, d) with `regions` (r, n),
    each observation's weight in each region. The second form makes no d x d matrix until asked.
    """

    noun = "covariances"
    positions: np.ndarray
    observations: np.ndarray | None = None
    regions: np.ndarray | None = None
    dense: np.ndarray | None = None

    def project(self, basis: np.ndarray) -> Self:
        """The covariances `basis.T @ C @ basis`, for a `basis` of (d, k)."""
        if self.observations is not None:
            return replace(self, observations=self.observations @ basis)
        return replace(self, dense=basis.T @ self.matrices() @ basis)

    def matrices(self) -> np.ndarray:
        """(r, d, d) float64, each divided by its region's total weight."""
        if self.observations is None or self.regions is None:
            return np.asarray(self.dense, dtype=float)
        matrices = []
        for region in self.regions:
            inside = region > 0
            weights = region[inside] / region[inside].sum(dtype=float)
            centred = self.observations[inside] - weights @ self.observations[inside]
            matrices.append((centred.T * weights) @ centred)
        return np.array(matrices)


@dataclass(frozen=True, eq=False)
class Descriptors(Item):
    """`values` (r, d), a row for each region, and the regions' `positions` (r, 2 or 3)."""

    noun = "a descriptor set"
    values: np.ndarray
    positions: np.ndarray


@dataclass(frozen=True, eq=False)
class Vector(Item):
    """`values` (d,) for a whole scan."""

    noun = "a vector"
    values: np.ndarray
