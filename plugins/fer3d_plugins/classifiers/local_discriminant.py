"""A linear discriminant for faces, of which a training set has few and a scan shows much."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from fer3d import NEUTRAL, Classifier, Descriptors, Record, Shape, Training, UserError
from fer3d_plugins.samples import checked, gather, pick, rows_that_fit

Streams = Mapping[str, Descriptors]

#: The most values in one stream. Their covariance is factorised whole.
MOST_VALUES = 4096
#: The share of a covariance that is kept between distant regions, and between unlike measures.
_DISTANT, _UNLIKE = 0.1, 0.6
#: Where the training scans have one intensity, people still differ in strength.
_UNGRADED = np.array([0.8, 1.0, 1.2])


class LocalDiscriminant(Classifier):
    """Finds each expression, at any strength, against the differences between people.

    A scan is taken to be the mean neutral face, plus a strength times its class's change, plus
    Gaussian differences. Each stream is fitted alone, and their evidence is averaged. Every scan
    must give the same regions in the same order, with positions in millimetres.
    """

    name = "local_discriminant"
    takes = (Descriptors,)
    random = False

    reach: float = Field(20.0, gt=0, le=1e6)
    """Millimetres over which covariances between regions fade. A few dozen people show how
    neighbouring regions vary together, but give chance correlations between distant ones."""
    ridge: float = Field(0.15, ge=0.01, le=100)
    """Added to every variance, as a share of their sum divided by the number of training scans."""
    graded: bool = True
    """Let expressions vary in strength. Otherwise each class has one mean, whatever the level."""

    def plan(self, shape: Shape) -> Shape:
        _require_small((shape.count or 1) * (shape.size or 1))
        return Shape(shape.scans)

    def fit(self, training: Training[Streams], /) -> None:
        neutrals = [k for k, r in enumerate(training.support_records) if r.label == NEUTRAL]
        first = training.items[0]
        width = max(item.values.size for item in first.values())
        _require_small(width)
        chosen = pick(len(training.items), rows_that_fit(width), 0)
        neutrals = neutrals[: rows_that_fit(width)]
        records = [training.records[k] for k in chosen]
        records += [training.support_records[k] for k in neutrals]
        shown = np.array([[r.label == c != NEUTRAL for c in training.classes] for r in records])

        def values(name: str) -> np.ndarray:
            sides = ((training.items, chosen), (training.support_items, neutrals))
            return np.concatenate(
                [
                    gather(items, ks, lambda i: i[name].values.ravel())
                    for items, ks in sides
                    if len(ks)
                ]
            )

        for name, item in first.items():
            rows = values(name)
            centre = rows.mean(axis=0, dtype=float)
            scale = np.sqrt(rows.var(axis=0, dtype=float).mean()) or 1.0
            rows = ((rows - centre) / scale).astype(np.float32)
            strengths, levels = self._strengths(rows, shown, records)
            origin, changes, residuals = _regress(rows, shown * strengths[:, None])
            filters = self._filters(residuals, changes, item)
            self.state[f"{name}.origin"] = centre + scale * origin
            self.state[f"{name}.filters"] = filters / scale
            self.state[f"{name}.energies"] = (changes.T * filters).sum(axis=0)
            self.state[f"{name}.levels"] = levels

    def predict(self, items: Sequence[Streams], /) -> np.ndarray:
        from scipy.special import logsumexp

        def evidence(name: str, item: Descriptors) -> np.ndarray:
            """Log likelihoods (levels, classes), less that of a neutral face."""
            origin, filters, energies, levels = (
                self.state[f"{name}.{part}"] for part in ("origin", "filters", "energies", "levels")
            )
            matches = (checked(item.values.ravel(), len(origin)) - origin) @ filters
            return np.outer(levels, matches) - np.outer(levels**2 / 2, energies)

        means = np.array([np.mean([evidence(*one) for one in i.items()], axis=0) for i in items])
        return logsumexp(means, axis=1)

    def _strengths(
        self, rows: np.ndarray, shown: np.ndarray, records: Sequence[Record]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each training scan's strength, and the strengths to try on a test scan."""
        expressive = shown.any(axis=1)
        grades = sorted({r.intensity for r in records if r.intensity and r.label != NEUTRAL})
        if not self.graded or len(grades) < 2:
            return np.ones(len(rows)), _UNGRADED if self.graded else np.ones(1)
        ranks = np.searchsorted(grades, [r.intensity or grades[-1] for r in records])
        levels = np.arange(1, len(grades) + 1) / len(grades)
        # Intensities only order the scans. Neutral faces tell how far from rest each one is.
        if not expressive.all():
            changes = _regress(rows, shown * levels[ranks, None])[1]
            along = ((rows - rows[~expressive].mean(axis=0)) @ changes.T * shown).sum(axis=1)
            whole = np.bincount(ranks, shown @ (changes**2).sum(axis=1))
            if whole.all():
                levels = np.bincount(ranks, along) / whole
        return levels[ranks], levels

    def _filters(self, residuals: np.ndarray, changes: np.ndarray, like: Descriptors) -> np.ndarray:
        """The inverse of the tapered covariance, times each class's change."""
        from scipy.linalg import cho_factor, cho_solve
        from scipy.spatial.distance import cdist

        near = np.exp(-cdist(like.positions, like.positions, "sqeuclidean") / 2 / self.reach**2)
        regions = _DISTANT + (1 - _DISTANT) * near
        measures = _UNLIKE + (1 - _UNLIKE) * np.eye(like.values.shape[1])
        covariance = residuals.T @ residuals
        covariance *= np.kron(regions.astype("f4"), (measures / len(residuals)).astype("f4"))
        covariance[np.diag_indices_from(covariance)] += (
            self.ridge * len(covariance) / len(residuals)
        )
        return cho_solve(cho_factor(covariance.T, overwrite_a=True), changes.T).astype(float)


def _regress(rows: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centred `rows` as an origin, plus `design` times changes, plus residuals.

    With neither neutral scans nor intensities the origin is open, and is put at the mean.
    """
    centred = design - design.mean(axis=0)
    changes = np.linalg.pinv(centred, 1e-8).astype(np.float32) @ rows
    return -design.mean(axis=0) @ changes, changes, rows - centred.astype(np.float32) @ changes


def _require_small(values: int) -> None:
    if values > MOST_VALUES:
        raise UserError(
            f"a stream gives {values:,} values for a scan, and the limit is {MOST_VALUES:,}. "
            "Use fewer regions or shorter descriptors."
        )
