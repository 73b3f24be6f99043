"""Histograms over a k-means codebook."""

import warnings
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from fer3d import Descriptors, Quantizer, Shape, Training, UserError, Vector
from fer3d_plugins.samples import rows_that_fit

#: k-means sees about this many descriptors for each word, at most.
SAMPLES_PER_WORD = 64
ITERATIONS = 10
#: The least spread around the words, as a share of the descriptors' variance.
LEAST_SPREAD = 0.1


class BagOfFeatures(Quantizer):
    """The square root of a scan's histogram over a codebook, which k-means learns in each fold."""

    name = "bag_of_features"
    citation = (
        "van Gemert, Veenman, Smeulders and Geusebroek (2010). Visual Word Ambiguity. "
        "IEEE TPAMI 32(7)"
    )

    words: int = Field(512, ge=2, le=16384)
    """The size of the codebook."""
    codebook: Literal["divided", "shared"] = "divided"
    """A divided codebook deals its words among the regions, and each region's among the classes,
    as far as there are words enough. In a shared one, any descriptor may vote for any word."""
    assignment: Literal["soft", "hard"] = "soft"
    """Whether a descriptor shares its vote among nearby words, or gives it all to the nearest."""
    softness: float = Field(2.0, ge=1e-3)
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
        sample, regions, labels = self._sample(training)
        self._require(len(sample))
        # A region with one word would give every scan the same vote.
        if self.codebook == "shared" or self.words < 2 * (regions.max() + 1):
            regions = np.zeros_like(regions)
        classes = len(training.classes)
        by_class = self.codebook == "divided" and self.words >= classes * (regions.max() + 1)
        cells = regions * classes + labels * by_class
        shares = np.diff(np.bincount(cells).cumsum() * self.words // len(cells), prepend=0)
        words = np.vstack(
            [_centres(sample[cells == c], k, training.seed) for c, k in enumerate(shares) if k]
        )
        owners = np.arange(len(shares)).repeat(shares) // classes
        spreads = [
            _spread(sample[regions == r], words[owners == r]) for r in range(regions.max() + 1)
        ]
        self.state.update(words=words, owners=owners, spreads=np.array(spreads, np.float32))

    def _sample(self, training: Training[Descriptors]) -> tuple[np.ndarray, ...]:
        """Whole scans' descriptors, with each one's region and label."""
        regions, size = training.items[0].values.shape
        limit = max(min(SAMPLES_PER_WORD * self.words, rows_that_fit(size) // 2), self.words)
        order = np.random.default_rng(training.seed).permutation(len(training.items))
        parts, count = [], 0
        for index in order.tolist():
            parts.append(training.items[index].values.astype(np.float32))
            if self.codebook == "divided":
                _require_regions(len(parts[-1]), regions)
            if (count := count + len(parts[-1])) >= limit:
                break
        counts = [len(part) for part in parts]
        places = np.concatenate([np.arange(count) for count in counts])
        return np.vstack(parts), places, training.labels[order[: len(parts)]].repeat(counts)

    def transform(self, items: Sequence[Descriptors], /) -> list[Vector]:
        measure, spreads = _distances_to(self.state["words"]), self.state["spreads"][:, None]
        foreign = self.state["owners"] != np.arange(len(spreads))[:, None]
        histograms = []
        for item in items:
            if len(spreads) > 1:
                _require_regions(len(item.values), len(spreads))
            distances = np.where(foreign, np.inf, measure(item.values))
            if self.assignment == "hard":
                counts = np.bincount(distances.argmin(1), minlength=self.words)
            else:
                excess = distances - distances.min(1, keepdims=True)
                votes = np.exp(-excess / (self.softness * spreads))
                counts = (votes / votes.sum(1, keepdims=True)).sum(0)
            histograms.append(Vector(np.sqrt(counts / len(distances)).astype(np.float32)))
        return histograms


def _require_regions(found: int, expected: int) -> None:
    if found != expected:
        raise UserError(
            f"one scan has {found} regions and another {expected}, so the words can't be divided "
            'among them. Set codebook = "shared".'
        )


def _centres(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    kmeans = KMeans(count, init="random", n_init=1, max_iter=ITERATIONS, random_state=seed)
    # It warns of repeated descriptors, which only leave some words alike.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return kmeans.set_params(copy_x=False).fit(rows).cluster_centers_


def _distances_to(words: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from descriptors to their squared distances from each word."""
    centre = words.mean(0)
    words = words - centre
    norms = np.square(words).sum(1)

    def measure(rows: np.ndarray) -> np.ndarray:
        rows = rows - centre
        return np.square(rows).sum(1)[:, None] - 2 * (rows @ words.T) + norms

    return measure


def _spread(rows: np.ndarray, words: np.ndarray) -> float:
    """The mean squared distance to the nearest word."""
    measure = _distances_to(words)
    nearest = sum(measure(rows[k : k + 1024]).min(1).sum() for k in range(0, len(rows), 1024))
    # With nearly a word for each descriptor it falls to 0, and votes would turn hard.
    return max(nearest / len(rows), LEAST_SPREAD * rows.var(0).sum(), 1e-12)
