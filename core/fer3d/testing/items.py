"""What a well-formed item is, and its shape as `plan` states it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fer3d.components.base import Shape
from fer3d.data.features import Covariances, Descriptors, Image, PointSet, Vector
from fer3d.data.item import Item
from fer3d.data.scan import Landmarks, Scan
from fer3d.testing.trial import ROUNDING, require, require_same


def require_well_formed(item: Item) -> None:
    match item:
        case Scan():
            count = _sides(item.vertices, "vertices", "n", 3)[0]
            _sides(item.triangles, "triangles", "m", 3)
            inside = (item.triangles >= 0) & (item.triangles < count)
            require(inside.all(), "`triangles` names vertices that the scan doesn't have.")
            require_well_formed(Landmarks(item.landmarks, item.landmark_source))
        case Landmarks():
            for name, point in item.points.items():
                _sides(np.asarray(point), name, 3)
        case Image():
            channels = _sides(item.pixels, "pixels", "rows", "columns", "channels")[2]
            require(channels in (1, 3), f"an image has 1 or 3 channels, not {channels}.")
            require(
                item.pixels.dtype == np.float32
                and 0 <= item.pixels.min() <= item.pixels.max() <= 1,
                "`pixels` must be float32, from 0 to 1.",
            )
        case PointSet():
            count = _sides(item.points, "points", "n", 3)[0]
            for name, values in item.attributes.items():
                require(len(values) == count, f"`{name}` must have a row for each point.")
        case Covariances():
            matrices = item.matrices()
            regions, _, side = _sides(matrices, "matrices()", "r", "d", "d")
            _sides(matrices, "matrices()", regions, side, side)
            _sides(item.positions, "positions", regions, "2 or 3")
            require_same(matrices, matrices.mT, "covariance matrices must be symmetric.")
            spectrum = np.linalg.eigvalsh(matrices[0])
            require(spectrum[0] >= -ROUNDING * spectrum[-1], "a matrix has a negative variance.")
        case Descriptors():
            _sides(
                item.positions, "positions", _sides(item.values, "values", "r", "d")[0], "2 or 3"
            )
        case Vector():
            _sides(item.values, "values", "d")
    arrays = item.to_arrays()
    for name, array in arrays.items():
        kind = array.dtype.kind
        require(kind in "biufcS", f"`{name}` must be an array of numbers or bytes.")
        require(kind != "f" or np.isfinite(array).all(), f"`{name}` holds NaN or infinity.")
    require_same(item, type(item).from_arrays(arrays), "from_arrays doesn't undo to_arrays.")


def _sides(array: Any, name: str, *wanted: int | str) -> tuple[int, ...]:
    require(isinstance(array, np.ndarray), f"`{name}` is a {type(array).__name__}, not an array.")
    require(
        array.ndim == len(wanted)
        and all(isinstance(w, str) or w == n for w, n in zip(wanted, array.shape, strict=True)),
        f"`{name}` has the shape {array.shape}, and must have ({', '.join(map(str, wanted))}).",
    )
    return array.shape


def shape_of(items: Sequence[Item], scans: int) -> Shape:
    """The count and size that all of `items` share."""
    counts, sizes = map(set, zip(*map(_count_and_size, items), strict=True))
    return Shape(scans, *(found.pop() if len(found) == 1 else None for found in (counts, sizes)))


def _count_and_size(item: Item) -> tuple[int | None, ...]:
    match item:
        case Image():
            return item.pixels[..., 0].size, item.pixels.shape[2]
        case PointSet():
            return item.points.shape
        case (
            Covariances(observations=np.ndarray() as rows) | Covariances(dense=np.ndarray() as rows)
        ):
            return len(item.positions), rows.shape[-1]
        case Descriptors():
            return item.values.shape
        case Vector():
            return None, len(item.values)
    return None, None
