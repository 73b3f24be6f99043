"""Draw the landmark set on the shipped head, for docs/landmarks.md."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fer3d_plugins.geometry.normals import vertex_normals
from fer3d_plugins.geometry.raster import Window, rasterize
from fer3d_plugins.head.model import load_head

OUT = Path(__file__).resolve().parents[1] / "docs" / "images" / "landmarks.png"
WINDOW = Window(-68, 68, -66, 70, 800, 800)
LIGHT = [0.25, 0.45, 0.85]


def main() -> None:
    head = load_head()
    # Parted lips keep the inner points apart.
    actions = 0.2 * (np.array(head.action_names) == "jaw_open")
    cage = head.cage(head.prominence(), actions)
    vertices, points = head.to_surface @ cage, head.to_landmarks @ cage
    raster = rasterize(vertices, head.triangles, WINDOW)
    shade = raster.interpolate(vertex_normals(vertices, head.triangles) @ LIGHT)

    figure = Figure(figsize=(8, 8), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1))
    extent = (WINDOW.left, WINDOW.right, WINDOW.bottom, WINDOW.top)
    axes.imshow(shade, cmap="gray", vmin=-0.9, vmax=1.05, extent=extent)
    axes.scatter(points[:, 0], points[:, 1], s=150, color="#1f4e79", linewidths=0)
    for index, (x, y, _) in enumerate(points):
        axes.text(x, y, str(index), color="white", size=7, ha="center", va="center_baseline")
    axes.set_axis_off()
    OUT.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(OUT)


if __name__ == "__main__":
    main()
