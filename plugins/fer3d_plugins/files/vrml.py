"""VRML97 (.wrl): every face set and point set that the scene shows, where it shows them."""

from functools import cache

import numpy as np

from fer3d import Scan, UserError
from fer3d_plugins.files import limits
from fer3d_plugins.files.polygons import Assembly, checked_vertices, triangulate
from fer3d_plugins.files.vrml_syntax import Node, parse_vrml


def read_vrml(data: bytes) -> Scan:
    if data.startswith(b"#VRML V1"):
        raise UserError("it is VRML 1.0, and only VRML 2.0 (VRML97) is read")
    assembly, visits = Assembly(), 0
    pending = [(parse_vrml(data), np.eye(4), 0)]
    # Cached, since USE can show one node many times.
    vertices_of, children_of, placement_of = cache(_vertices), cache(_children), cache(_placement)
    triangles_of = cache(lambda node, coord: _triangles(node, vertices_of(coord)))
    while pending:
        node, place, depth = pending.pop()
        if node.kind in ("Inline", "PROTO"):
            raise UserError(f"part of its scene is in a {node.kind} node, which is never followed")
        if node.kind == "Transform":
            place = place @ placement_of(node)
        if node.kind in ("IndexedFaceSet", "PointSet"):
            for coord in node.nodes("coord")[:1]:
                assembly.add(id(coord), vertices_of(coord), triangles_of(node, coord), place)
        children = children_of(node)
        visits += len(children)
        limits.check_limit(visits, limits.NODES, "nodes, counting each USE")
        limits.check_limit(depth - 2, limits.NESTING, "nested groups")
        pending += [(child, place, depth + 1) for child in reversed(children)]
    return assembly.scan()


def _children(node: Node) -> list[Node]:
    if node.kind == "Switch":
        choice = int(node.vector("whichChoice", -1)[0])
        return node.nodes("choice")[choice : choice + 1] if choice >= 0 else []
    if node.kind == "LOD":
        return node.nodes("level")[:1]
    return node.nodes("geometry" if node.kind == "Shape" else "children")


def _vertices(coord: Node) -> np.ndarray:
    if coord.kind == "PROTO":
        raise UserError("its vertices are in a PROTO node, which is never followed")
    numbers = coord.numbers("point")
    if len(numbers) % 3:
        raise UserError(f"a point list has {len(numbers)} numbers, which is not three a vertex")
    return checked_vertices(numbers.reshape(-1, 3))


def _triangles(node: Node, vertices: np.ndarray) -> np.ndarray:
    indices = node.numbers("coordIndex")
    ends = indices == -1
    limits.check_limit(int(np.count_nonzero(ends)), limits.TRIANGLES, "polygons")
    sizes = np.diff(np.flatnonzero(ends), prepend=-1, append=len(indices)) - 1
    indices = indices[~ends]
    triangles = triangulate(vertices, indices, sizes[sizes > 0], not node.is_false("convex"))
    return triangles[:, ::-1] if node.is_false("ccw") else triangles


def _placement(node: Node) -> np.ndarray:
    """A Transform's matrix, as section 6.52 of the standard composes it."""
    center, axes = node.vector("center", 0, 0, 0), _rotation(node, "scaleOrientation")
    place = np.eye(4)
    place[:3, :3] = _rotation(node, "rotation") @ (axes * node.vector("scale", 1, 1, 1)) @ axes.T
    place[:3, 3] = node.vector("translation", 0, 0, 0) + center - place[:3, :3] @ center
    return place


def _rotation(node: Node, name: str) -> np.ndarray:
    *axis, angle = node.vector(name, 0, 0, 1, 0)
    cross = np.cross(np.eye(3), np.array(axis) / (np.linalg.norm(axis) or 1))
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
