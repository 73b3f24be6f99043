import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from fer3d import Shape, UserError, Vector
from fer3d_plugins.transforms.pca import Pca
from fer3d_plugins.transforms.standardize import Standardize
from fitting import fitted, training_set

ROWS = 100 + np.random.default_rng(0).normal(size=(120, 5)) * [9, 5, 2, 1, 0]
TRAIN, TEST = ROWS[:100], ROWS[100:]


def transformed(step):
    step = fitted(step, training_set([Vector(row) for row in TRAIN]))
    return np.array([item.values for item in step.transform([Vector(row) for row in TEST])])


def test_standardize_matches_scikit_learn_and_spares_constants():
    wanted = StandardScaler().fit(TRAIN).transform(TEST)
    np.testing.assert_allclose(transformed(Standardize()), wanted, atol=1e-9)


def test_pca_matches_the_singular_vectors():
    directions = np.linalg.svd(TRAIN - TRAIN.mean(0))[2][:3]
    wanted = (TEST - TRAIN.mean(0)) @ directions.T
    np.testing.assert_allclose(abs(transformed(Pca(components=3))), abs(wanted), atol=1e-3)


@pytest.mark.parametrize(("shape", "limit"), [(Shape(20, size=99), 20), (Shape(99, size=30), 30)])
def test_too_many_components_are_refused_with_both_numbers(shape, limit):
    with pytest.raises(UserError, match=f"50 components .* {limit}"):
        Pca().plan(shape)


@pytest.mark.parametrize("step", [Standardize(), Pca(components=1)])
@pytest.mark.parametrize(
    ("odd", "message"), [([1, 2], "2 values and another 5"), ([np.nan] * 5, "not finite")]
)
def test_vectors_that_do_not_fit_are_refused(step, odd, message):
    with pytest.raises(UserError, match=message):
        fitted(step, training_set([Vector(TRAIN[0]), Vector(np.array(odd))]))
