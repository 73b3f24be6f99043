"""Support vector machines, one for each pair of classes."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from fer3d import Classifier, Training, Vector
from fer3d_plugins.classifiers.streams import Streams, join, learn_scaling
from fer3d_plugins.samples import gather, pick, rows_that_fit

#: Up to this many training scans, and as many as fit in a sample, the machines are exact.
EXACT_SCANS = 4096
#: Beyond that, they are fitted in the span of this many scans (Nystroem's approximation).
SPAN_SCANS = 1536
BLOCK = 256
#: Log-odds for a unit of margin. Platt scaling typically finds about this.
LOGITS_PER_MARGIN = 3.0

#: Takes the rows of two classes and whether each is of the first; gives weights and an offset.
PairSolver = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, float]]


class Svm(Classifier):
    """A support vector machine on all streams, each scaled to the same variance and then joined."""

    name = "svm"
    citation = "Chang and Lin (2011). LIBSVM: A Library for Support Vector Machines. ACM TIST 2(3)"
    takes = (Vector,)

    kernel: Literal["rbf", "linear"] = "rbf"
    """The kernel."""
    c: PositiveFloat | Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (
        1,
        3,
        10,
        30,
        100,
    )
    """The cost of errors: a number, or candidates to choose among in inner folds by subject."""
    gamma: float = Field(0.25, gt=0)
    """The RBF kernel is exp(-gamma d²). The training scans' mean squared norm is 1."""
    inner_folds: int = Field(3, ge=2, le=20)
    """Folds for choosing `c`."""

    def fit(self, training: Training[Streams], /) -> None:
        self.state.update(learn_scaling(training))
        count = len(training.items)
        limit = min(EXACT_SCANS, rows_that_fit(len(self.state["mean"])))
        chosen = _originals_first(training, limit)
        basis = gather(training.items, chosen, lambda item: join(item, self.state))
        gram = self._kernel(basis, basis)
        c = self._choose_c(training, chosen, gram)
        training.log("c", c)
        if len(chosen) == count:
            weights, offsets = _fit_exactly(gram, training.labels, len(training.classes), c)
        else:
            span = pick(len(chosen), min(SPAN_SCANS, rows_that_fit(count)), training.seed)
            basis, gram = basis[span], gram[np.ix_(span, span)]
            weights, offsets = self._fit_in_span(training, basis, gram, c * len(chosen))
        used = weights.any(1)
        basis, weights = basis[used], weights[used]
        if self.kernel == "linear":
            weights = basis.T @ weights.astype(np.float32)
        else:
            self.state["support"] = basis
        self.state.update(
            weights=weights, offsets=offsets, classes=np.array([len(training.classes)])
        )

    def predict(self, items: Sequence[Streams], /) -> np.ndarray:
        support, classes = self.state.get("support"), self.state["classes"].item()
        norms = None if support is None else _squared_norms(support)
        margins = np.empty((len(items), len(self.state["offsets"])))
        # One at a time, as BLAS rounds differently for batches of other sizes.
        for margin, item in zip(margins, items, strict=True):
            row = join(item, self.state)[None]
            features = row if support is None else self._kernel(row, support, norms)
            margin[:] = features @ self.state["weights"] + self.state["offsets"]
        return couple(margins, classes)

    def _kernel(self, a: np.ndarray, b: np.ndarray, norms: np.ndarray | None = None) -> np.ndarray:
        """Between the rows of `a` and of `b`, whose squared `norms` may be known."""
        products = a @ b.T
        if self.kernel == "linear":
            return products
        products *= 2
        products -= _squared_norms(a)[:, None]
        products -= _squared_norms(b) if norms is None else norms
        return np.exp(np.minimum(self.gamma * products, 0, out=products), out=products)

    def _choose_c(self, training: Training[Streams], chosen: np.ndarray, gram: np.ndarray) -> float:
        """The smallest candidate among those most often right on held-out subjects."""
        candidates = sorted(self.c) if isinstance(self.c, tuple) else [self.c]
        if len(candidates) == 1:
            return candidates[0]
        labels, classes = training.labels[chosen], len(training.classes)
        right = np.zeros(len(candidates))
        for split in training.inner_splits(self.inner_folds):
            inner, held = (np.flatnonzero(np.isin(chosen, side)) for side in split)
            within, across = gram[np.ix_(inner, inner)], gram[np.ix_(held, inner)]
            for index, c in enumerate(candidates):
                weights, offsets = _fit_exactly(within, labels[inner], classes, c)
                scores = couple(across @ weights + offsets, classes)
                right[index] += np.sum(scores.argmax(1) == labels[held])
        return candidates[right.argmax()]

    def _fit_in_span(
        self, training: Training[Streams], basis: np.ndarray, gram: np.ndarray, total_cost: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Machines on every training scan, as weights on `basis`, in time linear in the scans."""
        from sklearn.linear_model import SGDClassifier

        values, vectors = np.linalg.eigh(gram)
        kept = values >= max(1e-6 * values[-1], 1e-12)
        whiten, norms = vectors[:, kept] / np.sqrt(values[kept]), _squared_norms(basis)
        count = len(training.items)
        features = np.empty((count, whiten.shape[1]), np.float32)
        for start in range(0, count, BLOCK):
            block = range(start, min(start + BLOCK, count))
            rows = gather(training.items, block, lambda item: join(item, self.state))
            features[start : block.stop] = self._kernel(rows, basis, norms) @ whiten
            training.progress(block.stop, count)
        centre = features.mean(0, dtype=float)
        features -= centre

        def solve(rows: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, float]:
            alpha = count / (total_cost * len(rows))
            machine = SGDClassifier(
                alpha=alpha, max_iter=10, tol=None, average=len(rows), random_state=training.seed
            ).fit(features[rows], first)
            return whiten @ machine.coef_[0], machine.intercept_[0] - centre @ machine.coef_[0]

        return _fit_pairs(solve, training.labels, len(training.classes), len(basis))


def couple(margins: np.ndarray, classes: int) -> np.ndarray:
    """A logit for each class from each pair's margin, by the coupling of Price et al. (1995).

    Unlike a vote it is smooth and has no ties. A class scores by its closest contests.
    """
    first, second = np.triu_indices(classes, 1)
    odds = np.zeros((len(margins), classes, classes))
    odds[:, first, second] = -LOGITS_PER_MARGIN * margins
    odds[:, second, first] = LOGITS_PER_MARGIN * margins
    return -np.logaddexp.reduce(odds, axis=2)


def _originals_first(training: Training[Streams], limit: int) -> np.ndarray:
    """Up to `limit` indices. Augmented scans come last, since only originals can validate."""
    order = np.random.default_rng(training.seed).permutation(len(training.records)).tolist()
    order.sort(key=lambda index: training.records[index].derived)
    return np.sort(order[:limit])


def _fit_exactly(
    gram: np.ndarray, labels: np.ndarray, classes: int, c: float
) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.svm import SVC

    def solve(rows: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, float]:
        machine = SVC(C=c, kernel="precomputed").fit(gram[np.ix_(rows, rows)], first)
        weights = np.zeros(len(labels))
        weights[rows[machine.support_]] = machine.dual_coef_[0]
        return weights, machine.intercept_[0]

    return _fit_pairs(solve, labels, classes, len(labels))


def _fit_pairs(
    solve: PairSolver, labels: np.ndarray, classes: int, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Weights (size, pairs) and offsets. A class with no scans loses each of its contests."""
    pairs = list(combinations(range(classes), 2))
    weights, offsets = np.zeros((size, len(pairs))), np.zeros(len(pairs))
    for index, (first, second) in enumerate(pairs):
        present = int(first in labels), int(second in labels)
        if all(present):
            rows = np.flatnonzero((labels == first) | (labels == second))
            weights[:, index], offsets[index] = solve(rows, labels[rows] == first)
        else:
            offsets[index] = 10 * (present[0] - present[1])
    return weights, offsets


def _squared_norms(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
