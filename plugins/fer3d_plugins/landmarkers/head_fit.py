"""Landmarks from geometry alone."""

from fer3d import LANDMARK_NAMES, Landmarker, Landmarks, Scan, file_digest
from fer3d_plugins.head.model import ASSET
from fer3d_plugins.head.network import WEIGHTS


class HeadFitLandmarker(Landmarker):
    """Finds the face in any pose and unit, and fits the shipped head model to it."""

    name = "head_fit"

    def fingerprint(self) -> list[str]:
        return [file_digest(ASSET), file_digest(WEIGHTS)]

    def apply(self, scan: Scan, /) -> Landmarks:
        from fer3d_plugins.head.fit import fit_head

        points = dict(zip(LANDMARK_NAMES, fit_head(scan).landmarks, strict=True))
        source = "file+automatic" if scan.landmarks else "automatic"
        return Landmarks(points | dict(scan.landmarks), source)
