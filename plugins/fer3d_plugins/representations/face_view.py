"""The face from the front, with its landmarks."""

from fer3d import Representation, Scan, file_digest
from fer3d_plugins.head.model import ASSET
from fer3d_plugins.head.warp import FrontalFace, frontal_face
from fer3d_plugins.preprocessors.frame import require_aligned


class FaceView(Representation):
    """Depths and landmarks at the mean face's size, without holes, for the transform face_grid."""

    name = "face_view"
    gives = FrontalFace

    def fingerprint(self) -> str:
        return file_digest(ASSET)

    def apply(self, scan: Scan, /) -> FrontalFace:
        require_aligned(scan, self.name)
        return frontal_face(scan)
