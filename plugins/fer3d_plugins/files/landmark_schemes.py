"""Other people's landmark schemes, in fer3d's names. None marks a point with no counterpart."""

from fer3d import LANDMARK_NAMES

Scheme = tuple[str | None, ...]

BU3DFE: Scheme = (*LANDMARK_NAMES[:68], *(None,) * 15)

BU3DFE_POSE: Scheme = (
    "right_eye_inner", "right_eye_outer", "left_eye_inner", "left_eye_outer",
    "right_nose_wing", "left_nose_wing", "nose_tip", None,
)  # fmt: skip

FIVE: Scheme = ("right_eye_inner", "left_eye_inner", "nose_tip", "mouth_right", "mouth_left")

IBUG: Scheme = (
    *(None,) * 17,
    *(f"right_brow_upper_{k}" for k in (5, 4, 3, 2, 1)),
    *(f"left_brow_upper_{k}" for k in (1, 2, 3, 4, 5)),
    *(None,) * 3, "nose_tip", *(None,) * 5,
    "right_eye_outer", "right_eye_upper_outer", "right_eye_upper_inner",
    "right_eye_inner", "right_eye_lower_inner", "right_eye_lower_outer",
    "left_eye_inner", "left_eye_upper_inner", "left_eye_upper_outer",
    "left_eye_outer", "left_eye_lower_outer", "left_eye_lower_inner",
    *LANDMARK_NAMES[48:68],
)  # fmt: skip

#: The same points as menpo3d's samples list them: jaw, eyes, one brow, nose, the other brow, mouth.
IBUG_BY_REGION: Scheme = (
    *IBUG[:17], *IBUG[36:48], *IBUG[17:22], *IBUG[27:36], *IBUG[22:27], *IBUG[48:],
)  # fmt: skip

#: By the number of rows, for a file without names. The one that is most like a face is taken.
BY_COUNT: dict[int, tuple[Scheme, ...]] = {
    5: (FIVE,),
    68: (IBUG, IBUG_BY_REGION, LANDMARK_NAMES[:68]),
    69: (LANDMARK_NAMES,),
    83: (BU3DFE,),
}

#: Bosphorus's left is the viewer's, and so the subject's right.
BOSPHORUS = {
    "outer_left_eyebrow": "right_brow_upper_5",
    "middle_left_eyebrow": "right_brow_upper_3",
    "inner_left_eyebrow": "right_brow_upper_1",
    "inner_right_eyebrow": "left_brow_upper_1",
    "middle_right_eyebrow": "left_brow_upper_3",
    "outer_right_eyebrow": "left_brow_upper_5",
    "outer_left_eye_corner": "right_eye_outer",
    "inner_left_eye_corner": "right_eye_inner",
    "inner_right_eye_corner": "left_eye_inner",
    "outer_right_eye_corner": "left_eye_outer",
    "left_nose_peak": "right_nose_wing",
    "right_nose_peak": "left_nose_wing",
    "left_mouth_corner": "mouth_right",
    "right_mouth_corner": "mouth_left",
    "upper_lip_outer_middle": "upper_lip_3",
    "upper_lip_inner_middle": "inner_upper_lip_2",
    "lower_lip_inner_middle": "inner_lower_lip_2",
    "lower_lip_outer_middle": "lower_lip_3",
}
