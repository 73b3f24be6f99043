"""Turned copies of each scan."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from fer3d import Augmenter, Record, Scan


class Rotation(Augmenter):
    """A copy of each aligned scan for each angle about each axis through the nose tip."""

    name = "rotation"
    unkeyed = frozenset({"degrees", "axes"})

    degrees: tuple[Annotated[float, Field(ge=-180, le=180)], ...] = Field(
        (-10.0, -5.0, 5.0, 10.0), min_length=1
    )
    """The angles, anticlockwise seen from the axis's positive end."""
    axes: tuple[Literal["x", "y", "z"], ...] = Field(("x", "y", "z"), min_length=1)
    """x is pitch, y is yaw and z is roll."""

    def recipes(self, records: Sequence[Record], seed: int, /) -> list[Record]:
        return [
            self.recipe(record, axis=axis, degrees=degrees)
            for record in records
            if not record.support
            for axis in sorted(set(self.axes))
            for degrees in sorted(set(self.degrees))
        ]

    def build(self, parents: Sequence[Scan], /, **options: Any) -> Scan:
        from scipy.spatial import transform

        turn = transform.Rotation.from_euler(options["axis"], options["degrees"], degrees=True)
        return parents[0].moved(lambda points: points @ turn.as_matrix().T)
