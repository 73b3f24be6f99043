"""Worse versions of a scan, for `test_augment`. Any landmarks that it has stay exact."""

import math
import zlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from fer3d import LANDMARK_NAMES, Augmenter, Record, Scan, UserError, file_digest
from fer3d_plugins.geometry.clipping import clip
from fer3d_plugins.geometry.normals import normals_and_areas
from fer3d_plugins.geometry.raster import Window, rasterize
from fer3d_plugins.geometry.similarity import Similarity
from fer3d_plugins.geometry.winding import first_coincident
from fer3d_plugins.head.model import ASSET, mean_landmarks
from fer3d_plugins.head.network import WEIGHTS
from fer3d_plugins.head.scanner import range_surface
from fer3d_plugins.preprocessors.frame import alignment

#: The side of the scanner's view around the nose tip, in millimetres.
VIEW = 400.0
#: A scanner gets no return from a surface that it sees more obliquely than this, in degrees.
GRAZING = 80.0


class Corruption(Augmenter):
    """Works in the face's own frame, in millimetres, and gives the scan back in its file's."""

    before_preprocessing = True

    def fingerprint(self) -> list[str]:
        return [file_digest(ASSET), file_digest(WEIGHTS)]

    def recipes(self, records: Sequence[Record], seed: int, /) -> list[Record]:
        return [self.recipe(record, seed=seed) for record in records if not record.support]

    def build(self, parents: Sequence[Scan], /, **options: Any) -> Scan:
        [scan] = parents
        # The draws depend on the scan alone, so a curve's points differ only in their level.
        random = np.random.default_rng([options["seed"], zlib.crc32(scan.vertices.data)])
        to_face = _face_frame(scan)
        corrupted = self.corrupt(scan.moved(to_face), random)
        if not len(corrupted.triangles):
            raise UserError(f"{self.name}({self}) leaves none of its surface. Use a lower level.")
        return corrupted.moved(to_face.inverse())

    @abstractmethod
    def corrupt(self, scan: Scan, random: np.random.Generator) -> Scan:
        """The corrupted copy of an aligned scan."""


class Noise(Corruption):
    """Gaussian noise in depth, drawn afresh for each point of the surface."""

    name = "noise"

    sigma: float = Field(0.5, ge=0, le=20)
    """The standard deviation, in millimetres."""

    def corrupt(self, scan: Scan, random: np.random.Generator) -> Scan:
        # Copies of a vertex move together, or seams would tear.
        depth = random.standard_normal(len(scan.vertices))[first_coincident(scan.vertices)]
        return replace(scan, vertices=scan.vertices + np.outer(depth, [0, 0, self.sigma]))


class Pose(Corruption):
    """What one range scanner sees of the turned head: nothing hidden, and nothing edge-on."""

    name = "pose"

    degrees: float = Field(30.0, ge=0, le=90)
    """The turn away from the front, to a side that is drawn for each scan."""
    axis: Literal["yaw", "pitch"] = "yaw"
    """Turn left or right, or up or down."""

    def corrupt(self, scan: Scan, random: np.random.Generator) -> Scan:
        from scipy.spatial.transform import Rotation

        angle = self.degrees * random.choice([-1, 1])
        turn = Rotation.from_euler("y" if self.axis == "yaw" else "x", angle, degrees=True)
        return _rescanned(scan.moved(Similarity(turn.as_matrix(), np.zeros(3))), _spacing(scan))


class Occlusion(Corruption):
    """Removes what a disc in front of the face hides, at a place that is drawn for each scan."""

    name = "occlusion"

    diameter: float = Field(40.0, ge=0, le=300)
    """The disc's, in millimetres. Its centre lies between the brows and the lower lip."""

    def corrupt(self, scan: Scan, random: np.random.Generator) -> Scan:
        face = mean_landmarks()[:, :2]
        centre = random.uniform(face.min(axis=0), face.max(axis=0))
        hidden = self.diameter / 2 - np.linalg.norm(scan.vertices[:, :2] - centre, axis=1)
        vertices, triangles = clip(scan.vertices, scan.triangles, hidden)
        return replace(scan, vertices=vertices, triangles=triangles)


class Resolution(Corruption):
    """What a coarser range scanner sees from the front."""

    name = "resolution"

    spacing: float = Field(4.0, ge=0.3, le=30)
    """The distance between its samples, in millimetres."""

    def corrupt(self, scan: Scan, random: np.random.Generator) -> Scan:
        return _rescanned(scan, self.spacing, random.uniform(size=2))


def _face_frame(scan: Scan) -> Similarity:
    try:
        return alignment(scan)
    except UserError:
        from fer3d_plugins.head.fit import fit_head

        # These landmarks only aim the corruption. The pipeline must find its own afterwards.
        found = fit_head(replace(scan, landmarks={})).landmarks
        return alignment(replace(scan, landmarks=dict(zip(LANDMARK_NAMES, found, strict=True))))


def _spacing(scan: Scan) -> float:
    """The side of a grid cell that is as dense as the scan's vertices, within scanners' range."""
    places = first_coincident(scan.vertices)
    areas = np.bincount(places, normals_and_areas(scan.vertices, scan.triangles)[1])
    return float(np.clip(math.sqrt(np.median(areas[areas > 0])), 0.5, 3))


def _rescanned(scan: Scan, spacing: float, offset: np.ndarray | None = None) -> Scan:
    """The surface as seen along z on a square grid, which is shifted by `offset` cells."""
    x, y = (0, 0) if offset is None else offset * spacing
    cells = math.ceil(VIEW / spacing)
    window = Window.square(x, y, cells * spacing, cells)
    depth = rasterize(scan.vertices, scan.triangles, window).depth
    vertices, triangles = range_surface(window, depth, spacing * math.tan(math.radians(GRAZING)))
    return replace(scan, vertices=vertices, triangles=triangles)
