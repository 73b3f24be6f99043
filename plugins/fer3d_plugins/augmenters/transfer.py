"""Expressions carried from one face to another."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field

from fer3d import Record, Scan
from fer3d_plugins.points.references import ReferenceAugmenter


class Transfer(ReferenceAugmenter):
    """Moves a neutral reference as each training scan's landmarks moved from its own neutral.

    A spline spreads the motion over the reference's mesh. Scans of a subject who has no neutral
    scan give nothing.
    """

    name = "transfer"

    smoothing: float = Field(0.0, ge=0, le=1000)
    """With 0 each landmark moves exactly. Otherwise motion is averaged over about this many mm."""

    def recipes(self, records: Sequence[Record], seed: int, /) -> list[Record]:
        neutrals = self.neutrals(records)
        return [
            self.recipe(target, neutrals[target.subject], reference)
            for target, reference in self.pairs(records, seed)
            if target.subject in neutrals and target is not neutrals[target.subject]
        ]

    def deform(
        self, reference: Scan, points: np.ndarray, others: Sequence[Sequence[Scan]]
    ) -> Iterator[np.ndarray]:
        from scipy.spatial.distance import cdist

        # The biharmonic spline of three dimensions: it does not overshoot between lips that part.
        knots = reference.points()
        ones = np.ones((len(knots), 1))
        kernel = cdist(knots, knots) - self.smoothing * np.eye(len(knots))
        # Closed lips may share a landmark, which then takes the mean of their motions.
        solver = np.linalg.pinv(np.block([[kernel, ones], [ones.T, 0]]), 1e-10)[:, :-1]
        basis = np.hstack([cdist(points, knots), np.ones((len(points), 1))])
        for target, neutral in others:
            yield points + basis @ (solver @ (target.points() - neutral.points()))
