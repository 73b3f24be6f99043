"""Cutting out the face."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from fer3d import Preprocessor, Scan, UserError
from fer3d_plugins.geometry.clipping import clip
from fer3d_plugins.geometry.normals import normals_and_areas
from fer3d_plugins.geometry.topology import pieces, without_unused
from fer3d_plugins.preprocessors.frame import require_aligned

# Millimetres from each landmark down to the underside of the chin, with a margin. Mouth corners
# follow only half of the jaw's drop, so they get more.
_CHIN_BELOW = {"lower_lip_3": 42.0, "inner_lower_lip_2": 50.0, "mouth_left": 57.0}
# Square millimetres. A whole face has about 25,000.
_SCRAP, _LEAST_FACE = 50.0, 4000.0


class Crop(Preprocessor):
    """Keeps an oval from the forehead to the chin, which follows the jaw as it opens.

    Hair, ears, neck, shoulders, the back of the head and loose scraps go.
    """

    name = "crop"

    width: float = Field(144.0, ge=80, le=300)
    """Millimetres across the oval."""
    top: float = Field(88.0, ge=40, le=200)
    """Millimetres from the nose tip up to the oval's top."""
    depth: float = Field(85.0, ge=40, le=300)
    """Millimetres kept behind the nose tip. Toward the chin it is less, to leave out the neck."""

    def apply(self, scan: Scan, /) -> Scan:
        require_aligned(scan, self.name)
        vertices, triangles = clip(scan.vertices, scan.triangles, self._outside(scan))
        areas = normals_and_areas(vertices, triangles)[1]
        if areas.sum() < _LEAST_FACE:
            raise UserError(
                f"only {areas.sum():.0f} square millimetres of surface lie where its landmarks put "
                "the face. Check that the landmarks belong to this mesh, and that it is whole."
            )
        piece = pieces(triangles)[0]
        if piece.any():
            corners = np.bincount(triangles.ravel(), minlength=len(vertices))
            piece_areas = np.bincount(piece, (areas / corners)[triangles].sum(axis=1))
            scraps = piece_areas < _SCRAP
            if piece_areas[scraps].sum() < 0.1 * areas.sum():  # Else the face is made of them.
                vertices, triangles = without_unused(vertices, triangles[~scraps[piece]])
        return replace(scan, vertices=vertices, triangles=triangles)

    def _outside(self, scan: Scan) -> np.ndarray:
        """About how many millimetres each vertex lies outside the region."""
        chins = (scan.landmarks[n][1] - d for n, d in _CHIN_BELOW.items() if n in scan.landmarks)
        chin = min(next(chins, -95.0), -70.0)
        x, y, z = scan.vertices.T
        across = x / (self.width / 2)
        along = (2 * y - self.top - chin) / (self.top - chin)
        # The upper half is squarer than an ellipse, which would cut the ends of raised brows.
        upper = np.sqrt(np.sqrt((across**2) ** 2 + (along**2) ** 2))
        oval = np.where(along > 0, upper, np.sqrt(across**2 + along**2)) - 1
        back = -self.depth + 15 * np.clip((chin + 40 - y) / 40, 0, 1)
        return np.maximum(oval * self.width / 2, np.maximum(back - z, z - 25))
