"""A discriminant for faces, of which a training set has few and a scan shows much."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from fer3d import NEUTRAL, Classifier, Descriptors, Record, Shape, Training, UserError
from fer3d_plugins.samples import checked, gather, pick, rows_that_fit

Streams = Mapping[str, Descriptors]

#: The most values in one stream. Their covariance is factorised whole.
MOST_VALUES = 4096
#: The share of a covariance that is kept between distant regions, and between unlike measures.
_DISTANT, _UNLIKE = 0.1, 0.9
#: The share of a class's covariance of styles that comes from all the classes.
_POOLED = 0.3
#: Where the training scans have one intensity, people still differ in strength.
_UNGRADED = np.array([0.8, 1.0, 1.2])
_PARTS = ("origin", "filters", "overlaps", "spreads", "levels")


class LocalDiscriminant(Classifier):
    """Finds each expression, at any strength, against the differences between people.

    A scan is taken to be the mean neutral face, plus a strength times its class's change in a
    personal style, plus Gaussian differences. Each stream is fitted alone, and their evidence is
    averaged. Every scan must give the same regions in the same order, placed in millimetres.
    """

    name = "local_discriminant"
    takes = (Descriptors,)
    random = False

    reach: float = Field(50.0, gt=0, le=1e6)
    """Millimetres over which covariances between regions fade. A few dozen people show how
    neighbouring regions vary together, but give chance correlations between distant ones."""
    ridge: float = Field(0.08, ge=0.01, le=100)
    """Added to every variance, as a share of their sum divided by the number of training scans."""
    graded: bool = True
    """Let expressions vary in strength. Otherwise each class has one mean, whatever the level."""
    styles: int = Field(14, ge=0, le=100)
    """The directions in which people's ways of making an expression differ. Each class has its own
    covariance in them."""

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
        subjects = np.unique([r.subject for r in records], return_inverse=True)[1]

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
            changes, styles, spreads, residuals = _decompose(
                rows, shown * strengths[:, None], subjects, self.styles
            )
            origin = residuals.mean(axis=0)
            directions = np.vstack([changes, styles])
            filters = self._filters(residuals - origin, directions, item)
            self.state[f"{name}.origin"] = centre + scale * origin
            self.state[f"{name}.filters"] = filters / scale
            self.state[f"{name}.overlaps"] = directions @ filters
            self.state[f"{name}.spreads"] = spreads
            self.state[f"{name}.levels"] = levels

    def predict(self, items: Sequence[Streams], /) -> np.ndarray:
        from scipy.special import logsumexp

        def evidence(name: str) -> np.ndarray:
            origin, filters, *model = (self.state[f"{name}.{part}"] for part in _PARTS)
            rows = [checked(item[name].values.ravel(), len(origin)) for item in items]
            return _evidence((np.array(rows) - origin) @ filters, *model)

        return logsumexp(np.mean([evidence(name) for name in items[0]], axis=0), axis=1)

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
            changes = _slopes(rows, shown * levels[ranks, None])
            along = ((rows - rows[~expressive].mean(axis=0)) @ changes.T * shown).sum(axis=1)
            whole = np.bincount(ranks, shown @ (changes**2).sum(axis=1))
            if whole.all():
                levels = np.bincount(ranks, along) / whole
        return levels[ranks], levels

    def _filters(
        self, residuals: np.ndarray, directions: np.ndarray, like: Descriptors
    ) -> np.ndarray:
        """The inverse of the tapered covariance, times each direction."""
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
        return cho_solve(cho_factor(covariance.T, overwrite_a=True), directions.T).astype(float)


def _slopes(rows: np.ndarray, design: np.ndarray) -> np.ndarray:
    """The least-squares change in `rows` for each column of `design`, beside a free origin.

    With neither neutral scans nor intensities the origin is open, and is put at the mean.
    """
    return np.linalg.pinv(design - design.mean(axis=0), 1e-8).astype(np.float32) @ rows


def _decompose(
    rows: np.ndarray, design: np.ndarray, subjects: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each class's change, the styles, each class's covariance of styles, and the rows less both.

    `design` (scans, classes) holds each scan's strength in its class's column.
    """
    changes = _slopes(rows, design)
    residuals = rows - design.astype(np.float32) @ changes
    residuals -= residuals.mean(axis=0)
    # Comparing a subject's scans with one another keeps the shape of their face out of the styles.
    made, blocks = [], []
    for subject in range(subjects.max() + 1):
        own = subjects == subject
        classes = np.flatnonzero(design[own].any(axis=0))
        made += [(subject, c) for c in classes]
        blocks.append(_slopes(residuals[own], design[own][:, classes]))
    personal, (makers, labels) = np.concatenate(blocks), np.array(made, int).reshape(-1, 2).T
    for c in np.unique(labels):
        common = personal[labels == c].mean(axis=0)
        changes[c] += common
        personal[labels == c] -= common

    weights, sizes, styles = np.linalg.svd(personal, full_matrices=False)
    weights, styles = weights[:, :most] * sizes[:most], styles[:most]
    spreads = np.zeros((len(changes), len(styles), len(styles)))
    for c in np.unique(labels):
        chosen = weights[labels == c]
        spreads[c] = (1 - _POOLED) * chosen.T @ chosen / len(chosen)
        spreads[c] += _POOLED * weights.T @ weights / len(weights)
    table = np.zeros((subjects.max() + 1, len(changes), len(styles)))
    table[makers, labels] = weights
    amounts = np.hstack([design, np.einsum("nc,nck->nk", design, table[subjects])])
    return (
        changes,
        styles,
        spreads,
        rows - amounts.astype(np.float32) @ np.vstack([changes, styles]),
    )


def _evidence(
    matches: np.ndarray, overlaps: np.ndarray, spreads: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Log likelihoods (scans, levels, classes), less that of a neutral face.

    `matches` are the scans' products with the classes' changes and then the styles, and `overlaps`
    those directions' products with each other, both through the inverse covariance. By Woodbury's
    identity, no more is needed.
    """
    classes, styles = spreads.shape[:2]
    scores = np.empty((len(matches), len(levels), classes))
    for k, level in enumerate(levels):
        for c, spread in enumerate(level**2 * spreads):
            widening = np.eye(styles) + spread @ overlaps[classes:, classes:]
            left = matches[:, classes:] - level * overlaps[c, classes:]
            styled = (left @ np.linalg.solve(widening, spread) * left).sum(axis=1)
            plain = level * matches[:, c] - level**2 / 2 * overlaps[c, c]
            scores[:, k, c] = plain + (styled - np.linalg.slogdet(widening)[1]) / 2
    return scores


def _require_small(values: int) -> None:
    if values > MOST_VALUES:
        raise UserError(
            f"a stream gives {values:,} values for a scan, and the limit is {MOST_VALUES:,}. "
            "Use fewer regions or shorter descriptors."
        )
