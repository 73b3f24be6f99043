import numpy as np
import pytest

from fer3d import LANDMARK_NAMES
from fer3d_plugins.head.facs import ACTION_UNITS
from fer3d_plugins.head.model import ASSET, load_head, mean_landmarks, mirror_name


def at(name):
    return LANDMARK_NAMES.index(name)


def test_the_asset_is_small():
    assert ASSET.stat().st_size < 5e6


def test_the_mean_face_stands_in_the_aligned_frame():
    head, points = load_head(), mean_landmarks()
    np.testing.assert_allclose(head.to_landmarks @ head.mean, points)
    np.testing.assert_allclose(points[at("nose_tip")], 0, atol=1e-9)
    assert np.array_equal(np.sign(points[at("left_eye_outer")]), [1, 1, -1])
    mirrored = points[[at(mirror_name(name)) for name in LANDMARK_NAMES]]
    np.testing.assert_allclose(mirrored * [-1, 1, 1], points, atol=0.05)


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("left_eye_outer", 85, 93),
        ("left_eye_inner", 30, 38),
        ("left_nose_wing", 32, 40),
        ("mouth_left", 47, 55),
    ],
)
def test_widths_are_those_of_adults(name, least, most):
    head = load_head()
    width = (head.to_landmarks[[at(name)]] - head.to_landmarks[[at(mirror_name(name))]]).toarray()[
        0
    ]
    assert least < width @ head.mean[:, 0] < most
    assert 2.5 < np.linalg.norm(head.identity_modes[:, :, 0] @ width) < 5.5


@pytest.mark.parametrize(
    ("action", "name", "rise"),
    [
        ("jaw_open", "inner_lower_lip_2", -20),
        ("mouth_smile_left", "mouth_left", 5),
        ("brow_inner_up", "right_brow_upper_1", 3),
        ("eye_blink_left", "left_eye_upper", -7),
    ],
)
def test_landmarks_follow_actions(action, name, rise):
    head = load_head()
    moves = head.to_landmarks @ head.action_modes[head.action_names.index(action)]
    assert moves[at(name), 1] / rise > 1


def test_every_action_unit_names_actions_of_the_head():
    stems = {name.removesuffix("_left") for name in load_head().action_names}
    assert {action for unit in ACTION_UNITS.values() for action in unit} <= stems
