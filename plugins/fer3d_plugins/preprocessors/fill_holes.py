"""Hole filling."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from fer3d import Preprocessor, Scan
from fer3d_plugins.geometry.normals import normals_and_areas
from fer3d_plugins.geometry.polygons import area_vector, triangulate
from fer3d_plugins.geometry.topology import border_loops
from fer3d_plugins.preprocessors.frame import require_aligned


class FillHoles(Preprocessor):
    """Spans holes with triangles between their own rim's vertices. An open mouth stays open."""

    name = "fill_holes"

    size: float = Field(40.0, gt=0, le=100)
    """Millimetres across the largest hole to fill, along each axis."""

    def apply(self, scan: Scan, /) -> Scan:
        require_aligned(scan, self.name)
        normals, areas = normals_and_areas(scan.vertices, scan.triangles)
        left, right, bottom, top = _mouth_opening(scan)
        triangles = [scan.triangles]
        for loop in map(np.array, border_loops(scan.triangles)):
            rim = scan.vertices[loop]
            if len(loop) < 3 or np.ptp(rim, axis=0).max() > self.size:
                continue
            x, y, _ = rim.mean(axis=0)
            in_mouth = left < x < right and bottom < y < top
            # A patch over the outer border of a scrap of surface would face the other way.
            if not in_mouth and area_vector(rim) @ (areas[loop] @ normals[loop]) > 0:
                triangles.append(loop[triangulate(rim)])
        return replace(scan, triangles=np.concatenate(triangles, dtype=np.int32))


def _mouth_opening(scan: Scan) -> tuple[float, float, float, float]:
    """Left, right, bottom and top of the gap between the lips, wider for missing landmarks."""

    def first(axis: int, *names: str, otherwise: float) -> float:
        return next((scan.landmarks[n][axis] for n in names if n in scan.landmarks), otherwise)

    return (
        first(0, "mouth_right", otherwise=-30),
        first(0, "mouth_left", otherwise=30),
        first(1, "inner_lower_lip_2", "lower_lip_3", otherwise=-65) - 1,
        first(1, "inner_upper_lip_2", "upper_lip_3", otherwise=-22) + 1,
    )
