"""Spike removal."""

from dataclasses import replace

from pydantic import Field

from fer3d import Preprocessor, Scan
from fer3d_plugins.geometry.spikes import remove_spikes
from fer3d_plugins.preprocessors.frame import require_aligned


class Despike(Preprocessor):
    """Moves spikes, and jutting points of a border, to the median of the surface around them."""

    name = "despike"

    height: float = Field(1.0, ge=0.1, le=50)
    """Millimetres that a spike must stand out by. On a coarse mesh it must stand out more."""
    width: float = Field(1.5, gt=0, le=5)
    """Millimetres across the widest spike to remove. A single vertex always counts."""

    def apply(self, scan: Scan, /) -> Scan:
        require_aligned(scan, self.name)
        vertices = remove_spikes(scan.vertices, scan.triangles, self.height, self.width)
        return replace(scan, vertices=vertices)
