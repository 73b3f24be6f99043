"""A figure with a titled panel for each scan, map, point set or set of covariances."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from fer3d import Covariances, Descriptors, Image, Item, PointSet, Scan, UserError
from fer3d_plugins.geometry.raster import Window
from fer3d_plugins.pictures.shading import CLAY, shade, window_around
from fer3d_plugins.preprocessors.frame import alignment, is_aligned

_INK, _FAINT, _PAPER, _BLUE, _RED = "#1f2933", "#6b7684", "#f3f5f7", "#1b66c9", "#d1341f"
_SIGNED = LinearSegmentedColormap.from_list("signed", [_BLUE, tuple(CLAY), _RED])
_UNSIGNED = LinearSegmentedColormap.from_list("unsigned", [tuple(CLAY), "#f5b642", _RED])
_MOST_COLUMNS, _INCHES, _PIXELS = 4, 3.0, 800
_MOST_DOTS = 40_000


@dataclass(frozen=True, eq=False)
class Painted(Item):
    """A scan to be coloured by `values`, one for each vertex, with a scale named `label`."""

    noun = "a painted scan"
    scan: Scan
    values: np.ndarray
    label: str = ""


def draw(panels: Mapping[str, Item], path: Path | None = None, title: str = "") -> Figure:
    """Draw the items in order, and save the figure if given a path. Vectors are left out.

    Points and regions are drawn over the nearest earlier face, or map if they lie on a map.
    """
    drawable = (Scan, Painted, Image, PointSet, Covariances, Descriptors)
    items = {name: item for name, item in panels.items() if isinstance(item, drawable)}
    rows = max(math.ceil(len(items) / _MOST_COLUMNS), 1)
    columns = max(math.ceil(len(items) / rows), 1)
    size = (_INCHES * columns, (_INCHES + 0.45) * rows + 0.35 * bool(title))
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    if title:
        figure.suptitle(title, color=_INK, size=13, weight="bold", parse_math=False)
    face: Scan | None = None
    image: Image | None = None
    for place, (name, item) in enumerate(items.items(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        if isinstance(item, Scan):
            face = _face_on(item)
            caption = _draw_scan(axes, face)
        elif isinstance(item, Painted):
            face = _face_on(item.scan)
            caption = _draw_painted(axes, face, item)
        elif isinstance(item, Image):
            image, caption = item, _draw_image(axes, item)
        elif isinstance(item, PointSet):
            caption = _draw_points(axes, item, face)
        else:
            caption = _draw_regions(axes, item.positions, face, image)
        axes.set_title(name, color=_INK, size=11, parse_math=False)
        axes.set_xlabel(caption, color=_FAINT, size=8, parse_math=False)
        axes.set(xticks=[], yticks=[], facecolor=_PAPER, aspect="equal")
        axes.spines[:].set_visible(False)
    if path is not None:
        try:
            figure.savefig(path)
        except (OSError, ValueError) as error:
            raise UserError(f"{path}: can't be written: {error}. Name another file.") from None
    return figure


def _face_on(scan: Scan) -> Scan:
    try:
        return scan if is_aligned(scan) else scan.moved(alignment(scan))
    except UserError:  # A picture of the file as stored helps most when its landmarks are wrong.
        return scan


def _draw_face(axes: Axes, scan: Scan, colours: np.ndarray | None = None, alpha: float = 1) -> None:
    surface = scan.vertices[scan.triangles.ravel()] if len(scan.triangles) else scan.vertices
    window = window_around(np.concatenate([surface, scan.points(scan.landmarks)]), _PIXELS)
    extent = (window.left, window.right, window.bottom, window.top)
    axes.imshow(shade(scan, window, colours), extent=extent, alpha=alpha)
    if not len(scan.triangles):
        _dots(axes, scan.vertices, _FAINT)
    _frame(axes, window)


def _frame(axes: Axes, window: Window) -> None:
    axes.set(xlim=(window.left, window.right), ylim=(window.bottom, window.top))


def _dots(axes: Axes, points: np.ndarray, colours: str | np.ndarray, largest: float = 11) -> None:
    """Near points cover far ones, and dots shrink as they get many."""
    order = np.argsort(points[:, -1])[:: len(points) // _MOST_DOTS + 1]
    axes.scatter(
        points[order, 0],
        points[order, 1],
        s=np.clip(4000 / (len(points) + 1), 2, largest),
        c=colours if isinstance(colours, str) else colours[order],
        edgecolors="white",
        linewidths=0.5 if len(points) < 300 else 0,
    )


def _draw_scan(axes: Axes, scan: Scan) -> str:
    _draw_face(axes, scan)
    _dots(axes, scan.points(scan.landmarks), _BLUE)
    return f"{len(scan.vertices):,} vertices, {len(scan.landmarks) or 'no'} landmarks"


def _draw_painted(axes: Axes, face: Scan, painted: Painted) -> str:
    scale = _colour_scale(painted.values, percentile=100)
    _draw_face(axes, face, scale.to_rgba(np.nan_to_num(painted.values))[:, :3])
    _draw_scale(axes, scale)
    return painted.label


def _draw_image(axes: Axes, image: Image) -> str:
    rows, columns, channels = image.pixels.shape
    axes.imshow(np.broadcast_to(image.pixels, (rows, columns, 3)), extent=(0, 1, 1, 0))
    return f"{columns} x {rows} pixels, {'grey' if channels == 1 else 'three channels'}"


def _draw_backdrop(axes: Axes, points: np.ndarray, face: Scan | None) -> None:
    if face is not None:
        _draw_face(axes, face, alpha=0.7)
    elif len(points):
        _frame(axes, window_around(points, _PIXELS))


def _draw_points(axes: Axes, cloud: PointSet, face: Scan | None) -> str:
    _draw_backdrop(axes, cloud.points, face)
    if (curvature := cloud.attributes.get("mean_curvature")) is None:
        _dots(axes, cloud.points, _BLUE)
        return f"{len(cloud.points):,} points"
    scale = _colour_scale(curvature, percentile=95)
    _dots(axes, cloud.points, scale.to_rgba(curvature))
    _draw_scale(axes, scale)
    return f"{len(cloud.points):,} points, by mean curvature (1/mm)"


def _draw_regions(axes: Axes, positions: np.ndarray, face: Scan | None, image: Image | None) -> str:
    if positions.shape[1] == 3:
        _draw_backdrop(axes, positions, face)
    else:
        if image is not None:
            _draw_image(axes, image)
        axes.set(xlim=(0, 1), ylim=(1, 0))
    _dots(axes, positions, _RED, largest=30)
    return f"centres of {len(positions):,} regions"


def _colour_scale(values: np.ndarray, percentile: float) -> ScalarMappable:
    """Zero is the colour of bare clay, whether or not some values are negative."""
    limit = float(np.nanpercentile(np.abs(values), percentile)) or 1.0
    if (values < 0).any():
        return ScalarMappable(Normalize(-limit, limit), _SIGNED)
    return ScalarMappable(Normalize(0, limit), _UNSIGNED)


def _draw_scale(axes: Axes, scale: ScalarMappable) -> None:
    bar = axes.figure.colorbar(scale, cax=axes.inset_axes((0.025, 0.04, 0.02, 0.2)))
    ends = scale.get_clim()
    bar.set_ticks(ends, labels=[f"{end:.2g}" for end in ends])
    bar.ax.tick_params(length=0, pad=2, labelsize=7, labelcolor=_FAINT)
    bar.ax.spines[:].set_visible(False)
