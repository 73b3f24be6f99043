"""The most that a file may hold. docs/data.md states the same figures."""

from fer3d import UserError

MESH_BYTES = 600_000_000
#: A manifest, or the JSON of a GLB file.
TEXT_BYTES = 20_000_000
MANIFEST_LINES = 200_000
LANDMARK_BYTES = 1_000_000
LANDMARK_LINES = 2_000
VERTICES = 4_000_000
TRIANGLES = 8_000_000
#: In one list of a VRML file, or in all of a PLY, OFF or STL file that is text.
NUMBERS = 40_000_000
COORDINATE = 1e12
NESTING = 100
NODES = 100_000


def check_limit(count: float, limit: int, what: str) -> None:
    if count > limit:
        raise UserError(f"it has more than {limit:,} {what}, which is the limit")
