"""What the maps share: one window on the aligned face, and one way to turn values into pixels."""

from abc import abstractmethod

import numpy as np
from pydantic import Field

from fer3d import Image, Representation, Scan, Shape, UserError
from fer3d_plugins.geometry.raster import Raster, Window, rasterize
from fer3d_plugins.preprocessors.frame import require_aligned

# A face lies within this many millimetres of its nose tip's depth.
_DEEPEST = 100.0
# The surface takes pixel values from here to 1, so that the background's 0 is its own.
_DARKEST = 0.1
# A whole face covers about half of the window.
_LEAST_COVER = 0.08


class FrontView(Representation):
    """A map of the face as seen from the front."""

    gives = Image

    pixels: int = Field(224, ge=16, le=2048)
    """The side of the map."""
    span: float = Field(200.0, ge=50, le=300)
    """Its side in millimetres. The default reaches from the forehead to the chin of an open jaw."""
    centre: float = Field(-10.0, ge=-60, le=60)
    """The height of its centre above the nose tip, in millimetres."""

    @abstractmethod
    def shades(self, scan: Scan, raster: Raster) -> np.ndarray:
        """(rows, columns, channels), with the map's range as 0 to 1 and NaN for the background."""

    def plan(self, shape: Shape) -> Shape:
        return Shape(shape.scans, count=self.pixels**2)

    def apply(self, scan: Scan, /) -> Image:
        require_aligned(scan, self.name)
        window = Window.square(0.0, self.centre, self.span, self.pixels)
        raster = rasterize(scan.vertices, scan.triangles, window)
        cover = np.count_nonzero(np.abs(raster.depth) < _DEEPEST) / raster.depth.size
        if cover < _LEAST_COVER:
            raise UserError(
                f"its surface covers only {cover:.0%} of the {self.name} map. "
                "Check that the landmarks belong to this mesh, and that it is whole."
            )
        shades = np.clip(self.shades(scan, raster).astype(np.float32), 0, 1)
        return Image(np.fmax(_DARKEST + (1 - _DARKEST) * shades, 0))
