"""Binary glTF 2 (.glb): the meshes of its scene, from the file's own buffer alone."""

import json
import struct
from functools import cache
from typing import Any

import numpy as np

from fer3d import Scan, UserError
from fer3d_plugins.files import limits
from fer3d_plugins.files.polygons import NO_TRIANGLES, Assembly, checked_indices

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_COMPRESSION = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")


def read_glb(data: bytes) -> Scan:
    if len(data) < 20 or data[:8] != b"glTF\2\0\0\0":
        raise UserError("it has no header of binary glTF 2")
    total, text_length = struct.unpack_from("<II", data, 8)
    if max(total, 20 + text_length) > len(data):
        raise UserError(f"its header declares more than its {len(data)} bytes, so it is truncated")
    limits.check_limit(text_length, limits.TEXT_BYTES, "bytes of JSON")
    try:
        tree = json.loads(data[20 : 20 + text_length])
        return _scene(tree, memoryview(data)[28 + text_length :])
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as e:
        raise UserError(f"its description of the scene is not valid glTF ({e!s:.80})") from e


def _scene(tree: dict[str, Any], buffer: memoryview) -> Scan:
    if any(name in tree.get("extensionsRequired", ()) for name in _COMPRESSION):
        raise UserError("its meshes are compressed (Draco or meshopt), which is not read")
    vertices_of = cache(lambda index: _accessor(tree, buffer, index, 3, limits.VERTICES))
    assembly = Assembly()
    pending = [(k, np.eye(4), 0) for k in reversed(tree["scenes"][tree.get("scene", 0)]["nodes"])]
    visits = len(pending)
    while pending:
        index, place, depth = pending.pop()
        node = tree["nodes"][index]
        primitives = tree["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ()
        children = node.get("children", ())
        visits += len(primitives) + len(children)
        limits.check_limit(visits, limits.NODES, "nodes, counting each use")
        limits.check_limit(depth, limits.NESTING, "nested groups")
        place = place @ _placement(node)
        for primitive in primitives:
            if primitive.get("mode", _TRIANGLES) in (_POINTS, _TRIANGLES, _STRIP, _FAN):
                key = primitive["attributes"]["POSITION"]
                triangles = _triangles(tree, buffer, primitive, len(vertices_of(key)))
                assembly.add(key, vertices_of(key), triangles, place)
        pending += [(child, place, depth + 1) for child in reversed(children)]
    return assembly.scan()


def _placement(node: dict[str, Any]) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    x, y, z, w = map(float, node.get("rotation", (0, 0, 0, 1)))
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    place = np.eye(4)
    place[:3, :3] += 2 * (w * cross + cross @ cross)
    place[:3, :3] *= node.get("scale", 1)
    place[:3, 3] = node.get("translation", 0)
    return place


def _triangles(
    tree: dict[str, Any], buffer: memoryview, primitive: dict[str, Any], count: int
) -> np.ndarray:
    mode = primitive.get("mode", _TRIANGLES)
    if mode == _POINTS:
        return NO_TRIANGLES
    if "indices" in primitive:
        indices = _accessor(tree, buffer, primitive["indices"], 1, 3 * limits.TRIANGLES)
        corners = checked_indices(indices.ravel(), count)
    else:
        corners = np.arange(count)
    if mode == _TRIANGLES:
        return corners.reshape(-1, 3)
    triangles = np.stack([corners[:-2], corners[1:-1], corners[2:]], axis=1)
    if mode == _FAN:
        triangles[:, 0] = corners[0]
    else:
        triangles[1::2] = triangles[1::2, ::-1]
    return triangles


def _accessor(
    tree: dict[str, Any], buffer: memoryview, index: int, width: int, limit: int
) -> np.ndarray:
    accessor = tree["accessors"][index]
    if "sparse" in accessor:
        raise UserError("its mesh is in a sparse accessor, which is not read")
    view = tree["bufferViews"][accessor["bufferView"]]
    if view["buffer"] != 0 or "uri" in tree["buffers"][0]:
        raise UserError("its mesh lies outside the file, behind a uri, which is never followed")
    if accessor["type"] != {1: "SCALAR", 3: "VEC3"}[width]:
        raise ValueError(f"accessor {index} has the wrong type")
    kind, count = np.dtype(_COMPONENTS[accessor["componentType"]]), accessor["count"]
    limits.check_limit(count, limit, "vertices" if width == 3 else "corners of triangles")
    row, start = width * kind.itemsize, accessor.get("byteOffset", 0)
    stride = view.get("byteStride") or row
    stored = buffer[view.get("byteOffset", 0) :][: view["byteLength"]]
    if count < 1 or stride < row or not 0 <= start <= len(stored) - (count - 1) * stride - row:
        raise UserError(f"accessor {index} declares {count} rows, which its buffer doesn't hold")
    values = np.ndarray((count, width), kind, stored, start, (stride, kind.itemsize))
    return np.maximum(values / np.iinfo(kind).max, -1) if accessor.get("normalized") else values
