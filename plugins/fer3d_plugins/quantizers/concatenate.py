"""Descriptors joined without a codebook."""

from collections.abc import Sequence

from fer3d import Descriptors, Quantizer, Shape, Training, Vector


class Concatenate(Quantizer):
    """A scan's descriptors end to end. It needs the same regions, in order, in every scan."""

    name = "concatenate"
    random = False

    def plan(self, shape: Shape) -> Shape:
        return Shape(shape.scans, size=shape.count and shape.size and shape.count * shape.size)

    def fit(self, training: Training[Descriptors], /) -> None:
        pass

    def transform(self, items: Sequence[Descriptors], /) -> list[Vector]:
        return [Vector(item.values.ravel()) for item in items]
