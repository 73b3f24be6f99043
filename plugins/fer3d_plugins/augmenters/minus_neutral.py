"""Expressions with their owner's shape taken away."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fer3d import LANDMARK_NAMES, NEUTRAL, Augmenter, Record, Scan, UserError, file_digest
from fer3d_plugins.geometry.raster import Window
from fer3d_plugins.head.model import ASSET
from fer3d_plugins.head.scanner import range_surface
from fer3d_plugins.head.warp import FrontalFace, frontal_face, mean_face, sample
from fer3d_plugins.preprocessors.frame import require_aligned

_GRID = Window(-66, 66, -81, 81, 108, 88)


class MinusNeutral(Augmenter):
    """The mean face, moved as a scan differs from its own subject's neutral scan.

    The protocol `subject_kfold_with_neutral` puts these in place of the scans.
    """

    name = "minus_neutral"

    def fingerprint(self) -> str:
        return file_digest(ASSET)

    def recipes(self, records: Sequence[Record], seed: int, /) -> list[Record]:
        by_id = sorted(records, key=lambda record: record.id, reverse=True)
        neutrals = {r.subject: r for r in by_id if r.label == NEUTRAL and not r.parents}
        if lacking := sorted({record.subject for record in records} - neutrals.keys()):
            raise UserError(
                f"{self.name} needs a scan labelled {NEUTRAL} of every subject, but {len(lacking)} "
                f"have none, such as {lacking[0]}. Add those scans, or leave those subjects out."
            )
        return [self.recipe(r, neutrals[r.subject]) for r in records if not r.support]

    def build(self, parents: Sequence[Scan], /, **options: Any) -> Scan:
        for parent in parents:
            require_aligned(parent, self.name)
        scan, neutral = map(frontal_face, parents)
        triangles = range_surface(_GRID, np.zeros((_GRID.rows, _GRID.columns)), np.inf)[1]
        vertices = _surface(mean_face()) + _surface(scan) - _surface(neutral)
        landmarks = mean_face().landmarks + scan.landmarks - neutral.landmarks
        named = dict(zip(LANDMARK_NAMES, landmarks, strict=True))
        moved = Scan(vertices, triangles, named, parents[0].landmark_source)
        return moved.moved(lambda points: points - named["nose_tip"])


def _surface(face: FrontalFace) -> np.ndarray:
    places = face.places(_GRID)
    return np.dstack([places, sample(face.depth, places)]).reshape(-1, 3)
