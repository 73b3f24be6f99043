"""Figures of merit, all from a table of predictions."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

RESAMPLES = 10_000
SCORE = "score_"
#: Each flag of a run, and what every display of its figures must then say.
CAVEATS = {
    "synthetic": "Synthetic faces: these figures say nothing about accuracy on real people.",
    "leaky": "Leaky protocol: test subjects are in training, so these figures are too high.",
    "personalised": "Personalised: another scan of each test subject is known, an easier task.",
}


def flags_in(predictions: pd.DataFrame) -> dict[str, bool]:
    return {flag: bool(predictions[flag].any()) for flag in CAVEATS}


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
    out by Student's t (Hesterberg's expanded percentile interval). That still misses too often at
    high accuracies, so it is widened to hold Korn and Graubard's interval too.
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
    exact_low, exact_high = _korn_graubard(hits, counts)
    return float(min(low, exact_low)), float(max(high, exact_high))


def _korn_graubard(hits: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The exact binomial interval, for as many independent scans as would vary this much."""
    from scipy.special import betaincinv, ndtri, stdtrit

    subjects, scans = len(counts), counts.sum()
    share = hits.sum() / scans
    variance = np.square((hits - share * counts) / scans).sum() * subjects / (subjects - 1)
    # If all subjects score alike, an unseen kind of subject may still exist.
    size = min(share * (1 - share) / variance, scans) if variance > 1e-20 else subjects
    size *= (ndtri(0.025) / stdtrit(subjects - 1, 0.025)) ** 2
    right, wrong = size * share, size * (1 - share)
    low = betaincinv(right, wrong + 1, 0.025) if right else 0.0
    return low, betaincinv(right + 1, wrong, 0.975) if wrong else 1.0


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
        **flags_in(predictions),
        "recall": {c: float(recalls[c]) for c in classes_in(predictions) if c in recalls},
        "landmark_sources": {k: int(n) for k, n in scans["landmarks"].value_counts().items()},
    }
