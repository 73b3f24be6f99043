"""Any scikit-learn classifier."""

import zipfile
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import JsonValue, PrivateAttr

from fer3d import Classifier, Training, UserError, Vector, unknown
from fer3d_plugins.classifiers.streams import Streams, join, learn_scaling
from fer3d_plugins.samples import gather

#: scikit-learn holds the whole training set in memory, and often a copy in double precision.
MAX_BYTES = 512 * 2**20
#: No score is lower than the logarithm of this.
LEAST_PROBABILITY = 1e-12


class Sklearn(Classifier):
    """A scikit-learn classifier on all streams, scaled to the same variance and then joined."""

    name = "sklearn"
    citation = "Pedregosa et al. (2011). Scikit-learn: Machine Learning in Python. JMLR 12"
    takes = (Vector,)
    #: What a saved model may hold besides the types that skops trusts. A subclass adds its own.
    trusted: ClassVar[tuple[str, ...]] = (
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.calibration._TemperatureScaling",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
        "sklearn.gaussian_process.kernels.ConstantKernel",
        "sklearn.gaussian_process.kernels.Product",
        "sklearn.gaussian_process.kernels.RBF",
        "sklearn.metrics._dist_metrics.ChebyshevDistance64",
        "sklearn.metrics._dist_metrics.EuclideanDistance64",
        "sklearn.metrics._dist_metrics.ManhattanDistance64",
        "sklearn.metrics._dist_metrics.MinkowskiDistance64",
        "sklearn.neighbors._ball_tree.BallTree",
        "sklearn.neighbors._kd_tree.KDTree",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "sklearn.tree._tree.Tree",
    )

    estimator: str = "LogisticRegression"
    """The name of one of scikit-learn's classifier classes."""
    parameters: dict[str, JsonValue] = {}
    """Its keyword arguments. `random_state` is the experiment's seed unless it is given."""

    _loaded: tuple[np.ndarray, Any] | None = PrivateAttr(None)

    def build(self) -> Any:
        """A fresh estimator. Override this to plug in your own, or a scikit-learn pipeline."""
        from sklearn.utils import all_estimators

        classifiers = dict(all_estimators("classifier"))
        if self.estimator not in classifiers:
            raise UserError(f"estimator: {unknown('classifier', self.estimator, classifiers)}")
        try:
            estimator = classifiers[self.estimator](**self.parameters)
            estimator._validate_params()
        except (TypeError, ValueError) as error:
            raise UserError(f"parameters: {error} See scikit-learn's manual for it.") from error
        return estimator

    def prepare(self) -> None:
        self.build()

    def fit(self, training: Training[Streams], /) -> None:
        import skops.io

        self.state.update(learn_scaling(training))
        count, size = len(training.items), len(self.state["mean"])
        if 4 * count * size > MAX_BYTES:
            raise UserError(
                f"{count} training scans of {size} values exceed the {MAX_BYTES >> 20} MB that "
                f"{self.name} may hold. Add the transform pca, or use the classifier svm."
            )
        rows = gather(training.items, range(count), self._row)
        estimator = self.build()
        unseeded = [
            key
            for key, value in estimator.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, training.seed))
        try:
            estimator.fit(rows, training.labels)
        except ValueError as error:
            raise UserError(f"{type(estimator).__name__} could not be fitted: {error}") from error
        saved = skops.io.dumps(estimator, compression=zipfile.ZIP_DEFLATED)
        self.state["estimator"] = np.frombuffer(saved, np.uint8)
        self.state["classes"] = np.array([len(training.classes)])

    def predict(self, items: Sequence[Streams], /) -> np.ndarray:
        estimator = self._estimator()
        scores = np.empty((len(items), self.state["classes"].item()))
        # One at a time, as BLAS rounds differently for batches of other sizes.
        for row, item in zip(scores, items, strict=True):
            known = _logits(estimator, self._row(item)[None])
            row[:] = known.min() + np.log(LEAST_PROBABILITY)
            row[estimator.classes_] = known
        return scores

    def _row(self, item: Streams) -> np.ndarray:
        """Values of variance 1 on average, which is what scikit-learn's defaults expect."""
        row = join(item, self.state)
        return row * np.float32(np.sqrt(len(row)))

    def _estimator(self) -> Any:
        import skops.io

        saved = self.state["estimator"]
        if self._loaded is None or self._loaded[0] is not saved:
            found = skops.io.get_untrusted_types(data=saved.tobytes())
            if strangers := sorted(set(found) - set(self.trusted)):
                raise UserError(
                    f"the fitted estimator holds types that {self.name} does not trust: "
                    f"{', '.join(strangers)}. If they are your own, add them to `trusted` in your "
                    "subclass."
                )
            self._loaded = saved, skops.io.loads(saved.tobytes(), trusted=list(self.trusted))
        return self._loaded[1]


def _logits(estimator: Any, row: np.ndarray) -> np.ndarray:
    if hasattr(estimator, "predict_proba"):
        return np.log(np.maximum(estimator.predict_proba(row)[0], LEAST_PROBABILITY, dtype=float))
    if hasattr(estimator, "decision_function"):
        margins = estimator.decision_function(row)[0]
        return margins if np.ndim(margins) else np.array([-margins, margins]) / 2
    return (estimator.classes_ == estimator.predict(row)[0]).astype(float)
