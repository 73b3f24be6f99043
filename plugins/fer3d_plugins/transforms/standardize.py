"""Scaling by the training side's statistics."""

from collections.abc import Sequence

import numpy as np

from fer3d import Shape, Training, Transform, Vector
from fer3d_plugins.samples import checked


class Standardize(Transform):
    """Gives each value a mean of 0 and a variance of 1 over the training scans."""

    name = "standardize"
    takes = (Vector,)
    gives = Vector
    random = False

    def plan(self, shape: Shape) -> Shape:
        return shape

    def fit(self, training: Training[Vector], /) -> None:
        mean, squares = np.zeros((2, len(training.items[0].values)))
        for count, item in enumerate(training.items, 1):
            change = checked(item.values, len(mean)) - mean
            mean += change / count
            squares += change * (item.values - mean)
        deviation = np.sqrt(squares / len(training.items))
        # Scaling a constant would only magnify its rounding errors.
        constant = deviation <= 1e-7 * np.abs(mean) + 1e-12 * deviation.max()
        self.state.update(mean=mean, deviation=np.where(constant, 1, deviation))

    def transform(self, items: Sequence[Vector], /) -> list[Vector]:
        mean, deviation = self.state["mean"], self.state["deviation"]
        return [Vector((checked(item.values, len(mean)) - mean) / deviation) for item in items]
