"""PLY, as text or binary, with polygons of any size."""

import re
import struct
from dataclasses import dataclass

import numpy as np

from fer3d import Scan, UserError
from fer3d_plugins.files import limits
from fer3d_plugins.files.numbers import read_numbers
from fer3d_plugins.files.polygons import polygon_scan

_TYPES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I",
    "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I",
    "int64": "q", "uint64": "Q", "float": "f", "double": "d", "float32": "f", "float64": "d",
}  # fmt: skip
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_HEADER_BYTES = 100_000
_WANTED = ("x", "y", "z", "vertex_indices", "vertex_index")
#: A property's values end to end, and how many of them each row has.
_Column = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class _Property:
    """`value` and `length` are struct formats. Only a list has a length."""

    name: str
    value: str
    length: str = ""


def read_ply(data: bytes) -> Scan:
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r)", data[:_HEADER_BYTES])
    if data[:3].lower() != b"ply" or not end:
        raise UserError("it has no PLY header, from 'ply' to 'end_header'")
    is_text, elements = _header(data[: end.start()])
    # Text is parsed into doubles, and then read as a binary file of doubles.
    body = (
        read_numbers(data, end.end()).data.cast("B") if is_text else memoryview(data)[end.end() :]
    )
    at, columns = 0, dict[tuple[str, str], _Column]()
    for name, count, properties in elements:
        most = limits.VERTICES if name == "vertex" else 2 * limits.TRIANGLES
        limits.check_limit(count, most, f"{name} rows")
        if name == "tristrips" and count:
            raise UserError("its faces are triangle strips, which are not read")
        found, at = _element(body, at, name, count, properties)
        columns |= {(name, key): value for key, value in found.items()}
    if is_text and at < len(body):
        raise UserError("it holds more numbers than its header declares")
    axes = [columns.get(("vertex", axis)) for axis in "xyz"]
    coordinates = [axis[0] for axis in axes if axis and (axis[1] == 1).all()]
    if len(coordinates) < 3:
        raise UserError("it has no vertices with x, y and z")
    faces = columns.get(("face", "vertex_indices")) or columns.get(("face", "vertex_index"))
    if not faces and any(element == "face" for element, _ in columns):
        raise UserError("its faces have no vertex_indices")
    return polygon_scan(np.stack(coordinates, axis=1), *(faces or (np.empty(0, int),) * 2))


def _header(header: bytes) -> tuple[bool, list[tuple[str, int, list[_Property]]]]:
    elements: list[tuple[str, int, list[_Property]]] = []
    order = ""

    def code(name: str) -> str:
        return order + ("d" if order == "=" else _TYPES[name])

    for line in header.splitlines()[1:]:
        match line.decode("latin-1").lower().split():
            case ["format", name, *_] if name in _BYTE_ORDERS and not order:
                order = _BYTE_ORDERS[name]
            case ["element", name, count] if order and re.fullmatch("[0-9]{1,30}", count):
                elements.append((name, int(count), []))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1][2].append(_Property(name, code(kind)))
            case ["property", "list", size, kind, name] if elements and {size, kind} <= {*_TYPES}:
                elements[-1][2].append(_Property(name, code(kind), code(size)))
            case ["format" | "element" | "property", *_]:
                raise UserError(f"its header line {line[:60].decode('latin-1')!r} is not valid PLY")
    return order == "=", elements


def _element(
    body: memoryview, start: int, name: str, count: int, properties: list[_Property]
) -> tuple[dict[str, _Column], int]:
    """The wanted properties' columns, and where the element ends."""
    if not count or not properties:
        return {}, start
    truncated = UserError(
        f"its header declares {count} {name} rows, but it is truncated or damaged"
    )
    if start + count * sum(struct.calcsize(p.length or p.value) for p in properties) > len(body):
        raise truncated
    try:
        return _even_rows(body, start, count, properties) or _uneven_rows(
            body, start, count, properties
        )
    except (struct.error, ValueError, OverflowError) as error:
        raise truncated from error


def _row(body: memoryview, at: int, properties: list[_Property]) -> tuple[list[slice], int]:
    """The bytes of each property's values in the row at `at`, and where the row ends."""
    spans = []
    for item in properties:
        size = 1
        if item.length:
            (size,) = struct.unpack_from(item.length, body, at)
            at += struct.calcsize(item.length)
        stop = at + int(size) * struct.calcsize(item.value)
        if not at <= stop <= len(body) or size != int(size):
            raise ValueError("a list's length is wrong")
        spans.append(slice(at, stop))
        at = stop
    return spans, at


def _even_rows(
    body: memoryview, start: int, count: int, properties: list[_Property]
) -> tuple[dict[str, _Column], int] | None:
    """Read in place, if every row is laid out like the first."""
    spans, stop = _row(body, start, properties)
    stride, columns = stop - start, {}
    if start + count * stride > len(body):
        return None
    for item, span in zip(properties, spans, strict=True):
        width = struct.calcsize(item.value)
        size = (span.stop - span.start) // width
        if item.length:
            at = span.start - struct.calcsize(item.length)
            if (np.ndarray(count, item.length, body, at, stride) != size).any():
                return None
        values = np.ndarray((count, size), item.value, body, span.start, (stride, width))
        if item.name in _WANTED:
            columns[item.name] = values.ravel(), np.broadcast_to(size, count)
    return columns, start + count * stride


def _uneven_rows(
    body: memoryview, at: int, count: int, properties: list[_Property]
) -> tuple[dict[str, _Column], int]:
    wanted = {k: bytearray() for k, item in enumerate(properties) if item.name in _WANTED}
    lengths: dict[int, list[int]] = {k: [] for k in wanted}
    for _ in range(count):
        spans, at = _row(body, at, properties)
        for k, values in wanted.items():
            values += body[spans[k]]
            lengths[k].append(spans[k].stop - spans[k].start)
    columns = {}
    for k, values in wanted.items():
        column = np.frombuffer(values, properties[k].value)
        columns[properties[k].name] = column, np.array(lengths[k]) // column.itemsize
    return columns, at
