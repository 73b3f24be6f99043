"""What landmark files leave unsaid, settled from where their points lie."""

import numpy as np

from fer3d import LANDMARK_NAMES, Scan, UserError
from fer3d_plugins.geometry.similarity import fit_similarity
from fer3d_plugins.head.model import mean_landmarks, mirror_name
from fer3d_plugins.jit import kernel

Points = dict[str, np.ndarray]

#: How far the median landmark may lie from the surface, as a part of the landmarks' span.
_TOLERANCE = 0.02


def check_on_surface(points: np.ndarray, scan: Scan) -> None:
    """Refuse another mesh's landmarks. The median forgives a few that float in an open mouth."""
    spread = points if len(points) > 2 else scan.vertices[:: len(scan.vertices) // 100 + 1]
    allowed = _TOLERANCE * np.linalg.norm(spread[:, None] - spread, axis=2).max()
    if np.median(_vertex_distances(points, scan.vertices, allowed)) <= allowed:
        return
    # On a coarse mesh a point can be far from every vertex and still on a triangle.
    distance = np.median([_surface_distance(point, scan) for point in points])
    if not distance <= allowed:
        raise UserError(
            f"these landmarks belong to another mesh, frame or unit: their median distance from "
            f"the surface is {distance:.3g}, and at most {allowed:.3g} is accepted"
        )


@kernel
def _vertex_distances(points: np.ndarray, vertices: np.ndarray, enough: float) -> np.ndarray:
    """Each point's distance from a vertex: the nearest, or the first within `enough`."""
    distances = np.empty(len(points))
    for k in range(len(points)):
        x, y, z, best = points[k, 0], points[k, 1], points[k, 2], np.inf
        for v in range(len(vertices)):
            square = (
                (vertices[v, 0] - x) ** 2 + (vertices[v, 1] - y) ** 2 + (vertices[v, 2] - z) ** 2
            )
            if square < best:
                best = square
                if best < enough * enough:
                    break
        distances[k] = best**0.5
    return distances


def _surface_distance(point: np.ndarray, scan: Scan) -> float:
    """The distance from the triangles around the nearest few vertices."""
    from trimesh.triangles import closest_point

    squares = np.einsum("ij,ij->i", *(scan.vertices - point,) * 2)
    near = squares <= np.partition(squares, min(20, len(squares) - 1))[:21].max()
    corners = scan.vertices[scan.triangles[near[scan.triangles].any(axis=1)]]
    closest = closest_point(corners, np.tile(point, (len(corners), 1)))
    return np.nanmin(np.linalg.norm(closest - point, axis=1), initial=squares.min() ** 0.5)


def misfit(points: Points) -> float:
    """The RMS distance, in millimetres, from the mean face's landmarks once fitted to them."""
    given = np.array(list(points.values())).reshape(-1, 3)
    if len(given) < 3 or not np.ptp(given, axis=0).max() > 1e-12:
        return np.inf
    mean = mean_landmarks()[[LANDMARK_NAMES.index(name) for name in points]]
    return np.linalg.norm(fit_similarity(given, mean)(given) - mean) / len(given) ** 0.5


def _pair(points: Points, pattern: str) -> np.ndarray | None:
    """The right point and the left, if both are there."""
    names = [pattern.format(side) for side in ("right", "left")]
    return np.array([points[name] for name in names]) if points.keys() >= set(names) else None


def _axes(points: Points) -> np.ndarray | None:
    """Rows: toward the side named left, up, and forward if the sides are named rightly."""
    eyes, below = _pair(points, "{}_eye_inner"), _pair(points, "mouth_{}")
    if below is None:
        below = _pair(points, "{}_nose_wing")
    if eyes is None or below is None:
        return None
    across = eyes[1] - eyes[0] + below[1] - below[0]
    forward = np.cross(across, (eyes - below).sum(axis=0))
    axes = np.array([across, np.cross(forward, across), forward])
    lengths = np.linalg.norm(axes, axis=1, keepdims=True)
    if not lengths.min() > 0:
        raise UserError("its eye and mouth corners coincide or lie on one line")
    return axes / lengths


def settle_five(points: Points) -> Points:
    """Put the mouth's corners in the order of the eyes', and refuse other five-point schemes."""
    eyes, mouth = _pair(points, "{}_eye_inner"), _pair(points, "mouth_{}")
    if eyes is None or mouth is None or "nose_tip" not in points:
        return points
    # This ratio is about 0.7 for the inner corners, and 1.3 for the pupils.
    across = eyes[1] - eyes[0]
    if np.linalg.norm(across) > 1.05 * np.linalg.norm(points["nose_tip"] - eyes.mean(axis=0)):
        raise UserError("its first two points are too far apart to be the inner eye corners")
    swapped = {"mouth_right": mouth[1], "mouth_left": mouth[0]}
    return points | swapped if across @ (mouth[1] - mouth[0]) < 0 else points


def settle_sides(points: Points) -> Points:
    """Swap left and right if, as named, the nose would point into the head."""
    nose = [points[name] for name in points if name == "nose_tip" or "nostril" in name]
    if not nose or (axes := _axes(points)) is None:
        return points
    if (
        np.mean(nose, axis=0) - points["left_eye_inner"] / 2 - points["right_eye_inner"] / 2
    ) @ axes[2] >= 0:
        return points
    return {mirror_name(name): point for name, point in points.items()}


def settle_contours(points: Points) -> Points:
    """Rename BU-3DFE's brow and inner-lip points, whose start and direction no source gives."""
    if (axes := _axes(points)) is None:
        return points
    across, up, _ = axes
    settled = dict(points)
    for part, outward in (("right_brow", -across), ("left_brow", across), ("inner_", across)):
        names = [name for name in LANDMARK_NAMES if name.startswith(part)]
        if not points.keys() >= set(names):
            continue
        ring = np.array([points[name] for name in names])
        steps = np.arange(len(ring))
        orders = np.concatenate([steps[:, None] + steps, steps[:, None] - steps]) % len(ring)
        # A brow has no single corner point, so its first point lies half a step round the ring.
        angles = (steps + (0.5 if "brow" in part else 0)) * 2 * np.pi / len(ring)
        along, height = (ring - ring.mean(axis=0)) @ outward, ring @ up
        # In each direction round the ring, the start that best fits an ellipse.
        forward, backward = (
            turns[(along[turns] @ -np.cos(angles)).argmax()] for turns in np.split(orders, 2)
        )
        # The top comes first. Closed lips can't tell, and keep the direction of the outer lip.
        doubt = 0 if "brow" in part else 0.15 * np.ptp(along)
        order = forward if height[forward] @ np.sin(angles) >= -doubt else backward
        settled |= zip(names, ring[order], strict=True)
    return settled


def find_nose_tip(points: Points, vertices: np.ndarray) -> Points:
    """The top of a paraboloid fitted to the front of the nose, if the surface there allows one."""
    axes, wings = _axes(points), _pair(points, "{}_nose_wing")
    if axes is None or wings is None:
        return {}
    origin, width = wings.mean(axis=0), np.linalg.norm(wings[1] - wings[0])
    local = vertices[np.abs(vertices @ axes[0] - origin @ axes[0]) < 0.35 * width]
    local = (local - origin) @ (axes.T / width)
    local = local[np.abs(local[:, 1] - 0.1) < 0.5]
    local = local[(local[:, 2] > 0) & (local[:, 2] < 1.5)]
    if len(local) < 12:
        return {}
    front = np.median(local[local[:, 2] >= np.quantile(local[:, 2], 0.85)], axis=0)
    reach = np.linalg.norm(local - front, axis=1)
    cap = local[reach <= max(0.22, np.partition(reach, 11)[11])] - front
    x, y, z = cap.T
    terms, kept = (
        np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=1),
        np.ones(len(z), bool),
    )
    for _ in range(3):
        fit = np.linalg.lstsq(terms[kept], z[kept])[0]
        errors = np.abs(terms @ fit - z)
        kept = errors <= 4 * np.median(errors) + 1e-9
    bend = np.array([[2 * fit[3], fit[4]], [fit[4], 2 * fit[5]]])
    rounded = fit[3] < 0 and np.linalg.det(bend) > 0
    x, y = np.clip(np.linalg.solve(bend, -fit[1:3]), -0.1, 0.1) if rounded else (0, 0)
    tip = front + np.array([x, y, fit @ [1, x, y, x * x, x * y, y * y]])
    return {"nose_tip": origin + width * tip @ axes}
