"""Bringing a scan to the aligned frame."""

from dataclasses import replace

from fer3d import Preprocessor, Scan, UserError, file_digest
from fer3d_plugins.geometry.winding import weld, wind_outward
from fer3d_plugins.head.model import ASSET
from fer3d_plugins.preprocessors.frame import INSIDE_HEAD, alignment


class Align(Preprocessor):
    """Turns the face to the front, in millimetres, with its nose tip at the origin.

    The fit is rigid, on the landmarks that expressions move least. It also closes seams and winds
    the triangles outward. Vertices keep their order.
    """

    name = "align"

    def fingerprint(self) -> str:
        return file_digest(ASSET)

    def apply(self, scan: Scan, /) -> Scan:
        aligned = scan.moved(alignment(scan))
        triangles = weld(scan.vertices, scan.triangles)
        if not len(triangles):
            raise UserError("it has no triangle with three distinct corners. Export it again.")
        return replace(aligned, triangles=wind_outward(aligned.vertices, triangles, INSIDE_HEAD))
