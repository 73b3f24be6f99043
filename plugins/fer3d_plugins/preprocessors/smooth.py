"""Smoothing."""

from dataclasses import replace

from pydantic import Field

from fer3d import Preprocessor, Scan
from fer3d_plugins.geometry.local_fits import smooth
from fer3d_plugins.preprocessors.frame import require_aligned


class Smooth(Preprocessor):
    """Averages the surface's height around each vertex. Borders don't shrink."""

    name = "smooth"

    radius: float = Field(3.0, ge=0.1, le=20)
    """Millimetres averaged over. It blurs about as a Gaussian with a third of this as sigma."""

    def apply(self, scan: Scan, /) -> Scan:
        require_aligned(scan, self.name)
        return replace(scan, vertices=smooth(scan.vertices, scan.triangles, self.radius))
