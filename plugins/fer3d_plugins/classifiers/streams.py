"""Joining streams' vectors into one, so that each stream counts alike."""

from collections.abc import Mapping

import numpy as np

from fer3d import Training, Vector
from fer3d_plugins.samples import checked, gather, pick, rows_that_fit

Streams = Mapping[str, Vector]

#: The scans from which each stream's mean and variance are estimated.
SCALING_SCANS = 4096


def learn_scaling(training: Training[Streams]) -> dict[str, np.ndarray]:
    """State for `join`, which gives the streams equal variances that sum to 1."""
    first = training.items[0]
    lengths = np.array([len(first[name].values) for name in sorted(first)])
    limit = min(SCALING_SCANS, rows_that_fit(lengths.sum()))
    chosen = pick(len(training.items), limit, training.seed)
    sample = gather(training.items, chosen, lambda item: _end_to_end(item, lengths))
    mean = sample.mean(0, dtype=float)
    sample -= mean
    variances = np.square(sample, out=sample).mean(0, dtype=float)
    totals = np.add.reduceat(variances, lengths.cumsum() - lengths)
    scales = 1 / np.sqrt(len(lengths) * np.where(totals > 0, totals, 1))
    return {"lengths": lengths, "mean": mean, "scale": scales.repeat(lengths)}


def join(item: Streams, state: Mapping[str, np.ndarray]) -> np.ndarray:
    """One scan's streams, centred and scaled, in the order of their names."""
    values = _end_to_end(item, state["lengths"])
    return ((values - state["mean"]) * state["scale"]).astype(np.float32)


def _end_to_end(item: Streams, lengths: np.ndarray) -> np.ndarray:
    names = sorted(item)
    return np.concatenate([checked(item[n].values, k) for n, k in zip(names, lengths, strict=True)])
