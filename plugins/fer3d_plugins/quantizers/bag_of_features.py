"""Histograms over a k-means codebook."""

import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from fer3d import Descriptors, Quantizer, Shape, Training, UserError, Vector
from fer3d_plugins.samples import rows_that_fit

#: k-means sees about this many descriptors for each word, at most.
SAMPLES_PER_WORD = 64
ITERATIONS = 8


class BagOfFeatures(Quantizer):
    """The square root of a scan's histogram over a codebook, which k-means learns in each fold."""

    name = "bag_of_features"
    citation = (
        "van Gemert, Veenman, Smeulders and Geusebroek (2010). Visual Word Ambiguity. "
        "IEEE TPAMI 32(7)"
    )

    words: int = Field(512, ge=2, le=16384)
    """The size of the codebook."""
    assignment: Literal["soft", "hard"] = "soft"
    """Whether a descriptor shares its vote among nearby words, or gives it all to the nearest."""
    softness: float = Field(0.5, gt=0)
    """Soft votes go as exp(-d²/s), where s is this times the mean d² to the nearest word."""

    def plan(self, shape: Shape) -> Shape:
        if shape.count is not None:
            self._require(shape.scans * shape.count)
        return Shape(shape.scans, size=self.words)

    def _require(self, descriptors: int) -> None:
        if self.words > descriptors:
            raise UserError(
                f"a codebook of {self.words} words needs as many descriptors, but the training "
                f"scans give {descriptors}. Use fewer words or more scans."
            )

    def fit(self, training: Training[Descriptors], /) -> None:
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        sample = self._sample(training)
        self._require(len(sample))
        kmeans = KMeans(self.words, init="random", n_init=1, max_iter=ITERATIONS, copy_x=False)
        # It warns of repeated descriptors, which only leave some words alike.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            kmeans.set_params(random_state=training.seed).fit(sample)
        self.state["words"] = kmeans.cluster_centers_
        self.state["spread"] = np.array([kmeans.inertia_ / len(sample)])

    def _sample(self, training: Training[Descriptors]) -> np.ndarray:
        fitting = rows_that_fit(training.items[0].values.shape[1])
        limit, count, parts = max(min(SAMPLES_PER_WORD * self.words, fitting), self.words), 0, []
        for index in np.random.default_rng(training.seed).permutation(len(training.items)).tolist():
            parts.append(training.items[index].values.astype(np.float32))
            if (count := count + len(parts[-1])) >= limit:
                break
        return np.concatenate(parts)

    def transform(self, items: Sequence[Descriptors], /) -> list[Vector]:
        centre = self.state["words"].mean(0)
        words = self.state["words"] - centre
        norms = np.square(words).sum(1)
        # Squared distances, less each descriptor's own norm, which no vote depends on.
        return [self._histogram(norms - 2 * (i.values - centre) @ words.T) for i in items]

    def _histogram(self, distances: np.ndarray) -> Vector:
        if self.assignment == "hard":
            counts = np.bincount(distances.argmin(1), minlength=self.words)
        else:
            width = max(self.softness * self.state["spread"].item(), 1e-12)
            votes = np.exp((distances.min(1, keepdims=True) - distances) / width)
            counts = (votes / votes.sum(1, keepdims=True)).sum(0)
        return Vector(np.sqrt(counts / len(distances)).astype(np.float32))
