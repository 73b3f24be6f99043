"""Small scans, written in each format that fer3d reads."""

import json
import struct
from functools import cache

import numpy as np

from fer3d import Scan
from fer3d_plugins.head.model import load_head, mean_landmarks

#: A triangle, a square and a pentagon, of areas 0.5, 1 and 1.5, after one unused vertex.
VERTICES = np.array(
    [
        [9, 9, 9],
        *([0, 0, 0], [1, 0, 0], [0, 1, 0]),
        *([0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]),
        *([0, 0, 2], [1, 0, 2], [1, 1, 2], [0.5, 2, 2], [0, 1, 2]),
    ]
)
POLYGONS = [[1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11, 12]]
TRIANGLES = [[1, 2, 3], [4, 5, 6], [4, 6, 7], [8, 9, 10], [8, 10, 11], [8, 11, 12]]


def normals(scan):
    a, b, c = scan.vertices[scan.triangles].transpose(1, 0, 2)
    return np.cross(b - a, c - a) / 2


def area(scan):
    return np.linalg.norm(normals(scan), axis=1).sum()


@cache
def head():
    """The mean head, without landmarks, and where they are."""
    model = load_head()
    return Scan(model.to_surface @ model.mean, model.triangles), np.array(mean_landmarks(), float)


def lines(rows, before="", after="", between=" "):
    return "".join(f"{before}{between.join(map(str, row))}{after}\n" for row in rows)


def counted(polygons):
    return lines([len(polygon), *polygon] for polygon in polygons)


def obj(vertices=VERTICES, polygons=POLYGONS):
    return (lines(vertices, "v ") + lines(([k + 1 for k in p] for p in polygons), "f ")).encode()


def off(vertices=VERTICES, polygons=POLYGONS):
    return f"OFF\n{len(vertices)} {len(polygons)} 0\n{lines(vertices)}{counted(polygons)}".encode()


def shape(vertices=VERTICES, polygons=POLYGONS, fields=""):
    return (
        f"Shape {{ geometry IndexedFaceSet {{ {fields}\n"
        f"coord Coordinate {{ point [\n{lines(vertices, after=',')}] }}\n"
        f"coordIndex [\n{lines(polygons, after=' -1,')}] }} }}\n"
    )


def wrl(vertices=VERTICES, polygons=POLYGONS):
    return f"#VRML V2.0 utf8\n{shape(vertices, polygons)}".encode()


def ply(vertices=VERTICES, polygons=POLYGONS, form="binary_little_endian"):
    header = (
        f"ply\nformat {form} 1.0\ncomment by Zo\xeb\nelement vertex {len(vertices)}\n"
        "property uchar red\nproperty double x\nproperty double y\nproperty double z\n"
        f"element face {len(polygons)}\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode("latin-1")
    if form == "ascii":
        return header + (lines(vertices, "255 ") + counted(polygons)).encode()
    order = "<" if "little" in form else ">"
    rows = [struct.pack(f"{order}B3d", 255, *vertex) for vertex in vertices]
    rows += [struct.pack(f"{order}B{len(p)}i", len(p), *p) for p in polygons]
    return header + b"".join(rows)


def stl(vertices=VERTICES, triangles=TRIANGLES):
    facets = (struct.pack("<12fH", 0, 0, 0, *vertices[list(t)].ravel(), 0) for t in triangles)
    return b"solid, yet binary".ljust(80) + struct.pack("<I", len(triangles)) + b"".join(facets)


def text_stl(vertices=VERTICES, triangles=TRIANGLES):
    loops = (lines(vertices[list(t)], " vertex ") for t in triangles)
    facets = "".join(f"facet normal 0 0 1\nouter loop\n{v}endloop\nendfacet\n" for v in loops)
    return f"solid vertex loop\n{facets}endsolid\n".encode()


def glb(vertices=VERTICES, triangles=TRIANGLES, **changes):
    parts = [np.array(vertices, "<f4").tobytes(), np.array(triangles, "<u4").tobytes()]
    tree = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": len(vertices), "type": "VEC3"},
            {"bufferView": 1, "componentType": 5125, "count": np.size(triangles), "type": "SCALAR"},
        ],
        "bufferViews": [
            {"buffer": 0, "byteLength": len(parts[0])},
            {"buffer": 0, "byteOffset": len(parts[0]), "byteLength": len(parts[1])},
        ],
        "buffers": [{"byteLength": sum(map(len, parts))}],
    }
    text, binary = json.dumps(tree | changes).encode(), b"".join(parts)
    text += b" " * (-len(text) % 4)
    body = struct.pack("<I4s", len(text), b"JSON") + text
    body += struct.pack("<I4s", len(binary), b"BIN") + binary
    return b"glTF" + struct.pack("<II", 2, 12 + len(body)) + body


def bnt(depth=((0, 1, 2), (3, 4, 5), (6, 7, 8))):
    """A range image, bottom row first, with NaN where nothing was seen."""
    depth = np.array(depth, float)
    y, x = np.indices(depth.shape)
    planes = np.stack([*np.where(np.isnan(depth), -1e9, [x, y, depth]), x, y])
    header = struct.pack("<HHdH5sI", *depth.shape, -1e9, 5, b"a.png", planes.size)
    return header + planes.astype("<f8").tobytes()


def bnd(points):
    """83 rows, from at least 68 points. The last 15 stand for the face's border."""
    rows = [*points[:68], *points[:15]]
    return lines(([k, *row] for k, row in enumerate(rows)), after="\r", between="\t\t").encode()


def lm3(named):
    body = "".join(f"{name}\r\n{lines([point], after=chr(13))}" for name, point in named.items())
    return f"# Made for a test\r\n\r\n{len(named)} landmarks:\r\n{body}".encode()


SAMPLES = {
    "a.obj": obj(),
    "a.off": off(),
    "a.wrl": wrl(),
    "little.ply": ply(),
    "big.ply": ply(form="binary_big_endian"),
    "text.ply": ply(form="ascii"),
    "a.glb": glb(),
    "a.stl": stl(),
    "text.stl": text_stl(),
    "a.bnt": bnt(),
}


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path
