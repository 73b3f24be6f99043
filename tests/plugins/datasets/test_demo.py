from collections import Counter

import numpy as np
import pytest
from scipy.spatial import KDTree

from fer3d import EXPRESSIONS, LANDMARK_NAMES, UserError
from fer3d_plugins.datasets.demo import Demo


def scans(dataset):
    return {record.id: dataset.load(record) for record in dataset.records()}


def span(scan, first, second):
    return np.linalg.norm(scan.landmarks[first] - scan.landmarks[second])


def test_the_default_listing():
    records = Demo().records()
    assert Demo().is_synthetic()
    assert len({record.id for record in records}) == 500
    assert Counter(r.label for r in records if not r.support) == dict.fromkeys(EXPRESSIONS, 80)
    assert Counter(r.label for r in records if r.support) == {"neutral": 20}
    assert not any(record.support for record in Demo(neutral=True).records())


def test_options_alone_decide_a_scan():
    dataset = Demo(subjects=2, intensities=(2, 4), seed=5, noise=0.4)
    records = dataset.records()
    assert len({tuple(record.options.values()) for record in records}) == len(records)
    assert np.array_equal(dataset.load(records[-1]).vertices, Demo().load(records[-1]).vertices)
    assert records[-1].subject not in {record.subject for record in Demo().records()}


def test_each_scan_has_its_own_mesh_with_landmarks_on_it():
    loaded = scans(Demo(subjects=2, intensities=(4,))).values()
    assert len({len(scan.vertices) for scan in loaded}) > 10
    for scan in loaded:
        assert 7_000 < len(scan.vertices) < 14_000
        assert len(np.unique(scan.triangles)) == len(scan.vertices)
        assert tuple(scan.landmarks) == LANDMARK_NAMES
        assert np.median(KDTree(scan.vertices).query(scan.points())[0]) < 1


def test_expressions_grow_with_intensity():
    loaded = scans(Demo(subjects=1, intensities=(1, 4)))
    for label, points in [
        ("happiness", ("mouth_right", "mouth_left")),
        ("surprise", ("upper_lip_3", "lower_lip_3")),
        ("surprise", ("left_brow_upper_3", "left_eye_lower")),
    ]:
        rest, slight, full = (
            span(loaded[f"S001_{name}"], *points)
            for name in ("neutral", f"{label}_1", f"{label}_4")
        )
        assert rest < slight < full - 1


def test_a_path_is_refused_rather_than_ignored(tmp_path):
    with pytest.raises(UserError, match="--dataset"):
        Demo(path=tmp_path).records()
