"""Aligned faces from the demo dataset, each made once."""

from functools import cache

from fer3d_plugins.datasets.demo import Demo
from fer3d_plugins.preprocessors.align import Align


@cache
def aligned_face(name, noise=0.15):
    """The scan of a record such as S001_neutral or S002_surprise_4."""
    demo = Demo(noise=noise)
    return Align().apply(demo.load(next(r for r in demo.records() if r.id == name)))
