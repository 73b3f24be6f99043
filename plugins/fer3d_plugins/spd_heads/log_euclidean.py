"""Covariances flattened by the matrix logarithm alone."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from fer3d import Covariances, Descriptors, Shape, SpdHead, Training, UserError
from fer3d_plugins.samples import gather, pick, rows_that_fit
from fer3d_plugins.spd_heads.tangent import flat_logarithms, map_eigenvalues

#: Whitening grows with the fourth power of a matrix's side.
LARGEST_WHITENED = 24
WHITENING_SCANS = 4096
#: Added to the correlations' eigenvalues, so that whitening doesn't magnify noise.
SHRINKAGE = 0.1
LEAST_DEVIATION = 1e-3


class LogEuclidean(SpdHead):
    """The upper triangle of each matrix's logarithm. For small matrices."""

    name = "log_euclidean"
    citation = (
        "Arsigny, Fillard, Pennec and Ayache (2007). Geometric Means in a Novel Vector Space "
        "Structure on Symmetric Positive-Definite Matrices. SIAM J. Matrix Anal. Appl. 29(1)"
    )

    ridge: float = Field(1e-3, gt=0)
    """Added to each diagonal, so that a flat patch's singular matrix has a logarithm."""
    whiten: bool = True
    """Decorrelate each region's values over the training scans, so that the large differences
    between people don't hide the small ones between expressions."""

    def plan(self, shape: Shape) -> Shape:
        if self.whiten and shape.size is not None and shape.size > LARGEST_WHITENED:
            raise UserError(
                f"log_euclidean whitens matrices of up to {LARGEST_WHITENED} rows, but these have "
                f"{shape.size}. Use the SPD head spdnet, or set whiten = false."
            )
        return Shape(shape.scans, shape.count, shape.size and shape.size * (shape.size + 1) // 2)

    def fit(self, training: Training[Covariances], /) -> None:
        if not self.whiten:
            return
        regions, side, _ = training.items[0].matrices().shape
        self.plan(Shape(len(training.items), regions, side))
        limit = min(WHITENING_SCANS, rows_that_fit(regions * side**2))
        chosen = pick(len(training.items), limit, training.seed)
        sample = gather(training.items, chosen, lambda item: self._flatten(item, regions).ravel())
        sample = sample.reshape(len(chosen), regions, -1).transpose(1, 0, 2)
        mean = sample.mean(1, dtype=float)
        sample -= mean[:, None]
        deviation = np.maximum(sample.std(1), LEAST_DEVIATION)
        sample /= deviation[:, None]
        correlations = sample.mT @ sample / np.float64(len(chosen))
        whitening = map_eigenvalues(correlations, lambda values: (values + SHRINKAGE) ** -0.5)
        self.state.update(mean=mean, whitening=whitening / deviation[:, None])

    def transform(self, items: Sequence[Covariances], /) -> list[Descriptors]:
        if not self.whiten:
            return [Descriptors(self._flatten(item), item.positions) for item in items]
        mean, whitening = self.state["mean"], self.state["whitening"]
        centred = ((self._flatten(item, len(mean)) - mean)[..., None] for item in items)
        return [
            Descriptors((whitening @ values)[..., 0].astype(np.float32), item.positions)
            for values, item in zip(centred, items, strict=True)
        ]

    def _flatten(self, item: Covariances, regions: int | None = None) -> np.ndarray:
        matrices = item.matrices()
        if regions not in (None, len(matrices)):
            raise UserError(
                f"one scan has {len(matrices)} regions and another {regions}, but whitening needs "
                "the same number. Set whiten = false."
            )
        return flat_logarithms(matrices + self.ridge * np.eye(matrices.shape[-1]), self.ridge)
