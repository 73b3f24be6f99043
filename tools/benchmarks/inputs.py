"""Faces to work on, all from the `demo` dataset and the shipped head."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from fer3d import EXPRESSIONS, LANDMARK_NAMES, Scan
from fer3d_plugins.datasets.demo import STRENGTHS, Demo
from fer3d_plugins.geometry.raster import Window, rasterize
from fer3d_plugins.head.facs import personal_expression
from fer3d_plugins.head.model import load_head
from fer3d_plugins.head.scanner import PITCH_MM, STEP_MM, range_surface
from fer3d_plugins.preprocessors.align import Align
from fer3d_plugins.preprocessors.crop import Crop
from fer3d_plugins.preprocessors.despike import Despike
from fer3d_plugins.preprocessors.fill_holes import FillHoles
from fer3d_plugins.preprocessors.smooth import Smooth


@cache
def face(number: int) -> Scan:
    """A preprocessed face. Number 0 is neutral, and the rest are other people's expressions."""
    return _preprocessed(_raw(number))


def face_of_size(triangles: int) -> Scan:
    """A face scanned just finely enough to keep about so many triangles after preprocessing."""
    raw, pitch, scan = _raw(1), PITCH_MM, face(1)
    x, y, _ = raw.landmarks["nose_tip"]
    for _ in range(2):
        pitch *= math.sqrt(len(scan.triangles) / triangles)
        pixels = round(250 / pitch)
        window = Window.square(x, y, pixels * pitch, pixels)
        depth = rasterize(raw.vertices, raw.triangles, window).depth
        vertices, joined = range_surface(window, depth, STEP_MM)
        scan = _preprocessed(replace(raw, vertices=vertices, triangles=joined))
    return scan


def landmark_faces(people: int) -> list[Scan]:
    """Only the landmarks of each person's six expressions at four intensities."""
    head, random, scans = load_head(), np.random.default_rng(0), []
    for _ in range(people):
        identity = random.standard_normal(len(head.identity_modes))
        rest = head.to_landmarks @ head.cage(identity, np.zeros(len(head.action_names)))
        for expression in EXPRESSIONS:
            peak = head.to_landmarks @ head.cage(identity, personal_expression(expression, random))
            for strength in STRENGTHS[1:]:
                points = rest + strength * (peak - rest) + random.normal(0, 0.5, rest.shape)
                landmarks = dict(zip(LANDMARK_NAMES, points, strict=True))
                scans.append(Scan(points, np.empty((0, 3)), landmarks))
    return scans


def _raw(number: int) -> Scan:
    demo = Demo(subjects=2 * number + 1)
    # A subject has 25 scans, so this step changes the person, the expression and the intensity.
    return demo.load(demo.records()[32 * number])


def _preprocessed(scan: Scan) -> Scan:
    for step in (Align(), Despike(), FillHoles(), Crop(), Smooth()):
        scan = step.apply(scan)
    return scan
