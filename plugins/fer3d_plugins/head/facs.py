"""Expressions as action units of the Facial Action Coding System (FACS)."""

import numpy as np

from fer3d_plugins.head.model import load_head

#: The head's actions that make each unit at full strength. A name covers its left and right forms.
ACTION_UNITS: dict[int, dict[str, float]] = {
    1: {"brow_inner_up": 1.0},
    2: {"brow_outer_up": 1.0},
    4: {"brow_down": 1.0},
    5: {"eye_wide": 1.0},
    6: {"cheek_squint": 1.0, "eye_squint": 0.4},
    7: {"eye_squint": 1.0},
    9: {"nose_sneer": 1.0},
    10: {"mouth_upper_up": 0.8},
    12: {"mouth_smile": 1.0},
    15: {"mouth_frown": 1.0},
    17: {"mouth_shrug_lower": 0.7, "mouth_shrug_upper": 0.3},
    20: {"mouth_stretch": 0.9},
    23: {"mouth_pucker": 0.3, "mouth_roll_lower": 0.2, "mouth_roll_upper": 0.2},
    24: {"mouth_press": 1.0},
    25: {"jaw_open": 0.1, "mouth_lower_down": 0.3, "mouth_upper_up": 0.15},
    26: {"jaw_open": 0.45},
}

#: The share of people who use each unit in an expression, after table 1 of Du, Tao and Martinez,
#: "Compound facial expressions of emotion", PNAS 2014. The head has no unit 11.
PREVALENCE: dict[str, dict[int, float]] = {
    "anger": {4: 1, 7: 1, 24: 1, 10: 0.26, 17: 0.52, 23: 0.29},
    "disgust": {9: 1, 10: 1, 17: 1, 4: 0.31, 24: 0.26},
    "fear": {1: 1, 4: 1, 20: 1, 25: 1, 2: 0.57, 5: 0.63, 26: 0.33},
    "happiness": {12: 1, 25: 1, 6: 0.51},
    "sadness": {4: 1, 15: 1, 1: 0.6, 6: 0.5, 17: 0.67},
    "surprise": {1: 1, 2: 1, 25: 1, 26: 1, 5: 0.66},
}


def personal_expression(expression: str, rng: np.random.Generator) -> np.ndarray:
    """Action weights of one person's strongest form: their own units, strengths and asymmetry."""
    names = load_head().action_names
    weights = np.zeros(len(names))
    for unit, share in PREVALENCE[expression].items():
        strength = (rng.random() < share) * rng.uniform(0.6, 1.1)
        lean = rng.normal(0, 0.08)
        for action, amount in ACTION_UNITS[unit].items():
            for suffix, side in (("", 1), ("_left", 1 + lean), ("_right", 1 - lean)):
                if action + suffix in names:
                    weights[names.index(action + suffix)] += strength * amount * side
    return weights
