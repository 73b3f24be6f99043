"""Paired tests in which the subject is the unit, since one person's scans are not independent."""

import numpy as np
import pandas as pd

#: Up to 2**16 assignments of signs are all tried. Beyond that, this many are drawn.
PERMUTATIONS = 2**16


def subject_differences(first: pd.DataFrame, second: pd.DataFrame) -> np.ndarray:
    """Each subject's part of the first accuracy less the second. A scan's repeats are averaged."""

    def by_scan(rows: pd.DataFrame) -> pd.Series:
        return (rows["label"] == rows["predicted"]).groupby([rows["subject"], rows["scan"]]).mean()

    differences = by_scan(first) - by_scan(second)
    return differences.groupby("subject").sum().to_numpy() / len(differences)


def sign_flip_p(differences: np.ndarray, permutations: int = PERMUTATIONS) -> float:
    """The two-sided chance of so large a sum, if each subject's two results could be swapped."""
    differences = differences[differences != 0]
    # Equal sums may round differently, and must count as ties.
    observed = abs(differences.sum()) - 1e-9 * np.abs(differences).sum()
    if 2 ** len(differences) <= permutations:
        sums = np.zeros(1)
        for difference in differences:
            sums = np.concatenate([sums + difference, sums - difference])
    else:
        random, sums = np.random.default_rng(0), np.zeros(permutations)
        for difference in differences:
            sums += np.where(random.integers(2, size=permutations, dtype=bool), 1, -1) * difference
        sums[0] = differences.sum()  # Counting the observed signs keeps the test valid.
    return float(np.mean(np.abs(sums) >= observed))


def holm(p_values: np.ndarray) -> np.ndarray:
    """P-values adjusted so that the chance of any false finding stays within the level."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
