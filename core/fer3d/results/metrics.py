"""Figures of merit, all from a table of predictions."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

RESAMPLES = 10_000
SCORE = "score_"


def classes_in(predictions: pd.DataFrame) -> list[str]:
    return [name.removeprefix(SCORE) for name in predictions.columns if name.startswith(SCORE)]


def confusion(predictions: pd.DataFrame) -> pd.DataFrame:
    """Counts, with a row for each true label and a column for each predicted one."""
    classes = classes_in(predictions)
    counts = pd.crosstab(predictions["label"], predictions["predicted"])
    return counts.reindex(index=classes, columns=classes, fill_value=0)


def accuracy_interval(predictions: pd.DataFrame) -> tuple[float, float]:
    """A 95% interval for the accuracy, by resampling subjects, whose scans are not independent.

    The plain percentile interval is too narrow for a few dozen subjects, so its tails are moved
    out by Student's t (Hesterberg's expanded percentile interval).
    """
    from scipy.special import stdtrit

    right = (predictions["label"] == predictions["predicted"]).groupby(predictions["subject"])
    hits, counts = right.sum().to_numpy(), right.size().to_numpy()
    subjects = len(counts)
    if subjects < 2:
        return 0.0, 1.0
    draws = np.random.default_rng(0).integers(subjects, size=(RESAMPLES, subjects))
    accuracies = hits[draws].sum(axis=1) / counts[draws].sum(axis=1)
    tail = NormalDist().cdf(math.sqrt(subjects / (subjects - 1)) * stdtrit(subjects - 1, 0.025))
    low, high = np.quantile(accuracies, [tail, 1 - tail])
    # Resampling can't vary if all subjects score alike. An unseen kind of subject may still exist.
    if low == high:
        unseen = 1 - 0.025 ** (1 / subjects)
        return float(low * (1 - unseen)), float(high + (1 - high) * unseen)
    return float(low), float(high)


def summary(predictions: pd.DataFrame) -> dict[str, Any]:
    right = predictions["label"] == predictions["predicted"]
    recalls = right.groupby(predictions["label"]).mean()
    scans = predictions.drop_duplicates("scan")
    return {
        "accuracy": float(right.mean()),
        "mean_recall": float(recalls.mean()),
        "ci95": list(accuracy_interval(predictions)),
        "scans": len(scans),
        "subjects": int(predictions["subject"].nunique()),
        "synthetic": bool(predictions["synthetic"].any()),
        "leaky": bool(predictions["leaky"].any()),
        "recall": {c: float(recalls[c]) for c in classes_in(predictions) if c in recalls},
        "landmark_sources": {k: int(n) for k, n in scans["landmarks"].value_counts().items()},
    }
