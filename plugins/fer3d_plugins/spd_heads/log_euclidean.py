"""Covariances flattened by the matrix logarithm alone."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from fer3d import Covariances, Descriptors, Shape, SpdHead, Training
from fer3d_plugins.spd_heads.tangent import flat_logarithms


class LogEuclidean(SpdHead):
    """The upper triangle of each matrix's logarithm. It suits small matrices."""

    name = "log_euclidean"
    citation = (
        "Arsigny, Fillard, Pennec and Ayache (2007). Geometric Means in a Novel Vector Space "
        "Structure on Symmetric Positive-Definite Matrices. SIAM J. Matrix Anal. Appl. 29(1)"
    )
    random = False

    ridge: float = Field(1e-3, gt=0)
    """Added to each diagonal, so that a flat patch's singular matrix has a logarithm."""

    def plan(self, shape: Shape) -> Shape:
        return Shape(shape.scans, shape.count, shape.size and shape.size * (shape.size + 1) // 2)

    def fit(self, training: Training[Covariances], /) -> None:
        pass

    def transform(self, items: Sequence[Covariances], /) -> list[Descriptors]:
        return [Descriptors(self._flatten(item.matrices()), item.positions) for item in items]

    def _flatten(self, matrices: np.ndarray) -> np.ndarray:
        return flat_logarithms(matrices + self.ridge * np.eye(matrices.shape[-1]), self.ridge)
