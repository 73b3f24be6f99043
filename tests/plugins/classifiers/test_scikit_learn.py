import numpy as np
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fer3d import UserError
from fer3d_plugins.classifiers import scikit_learn
from fer3d_plugins.classifiers.scikit_learn import Sklearn
from fitting import blobs, fitted, one_stream, training_set

ROWS, LABELS = blobs(90, 3, noise=0.4)
ITEMS = one_stream(ROWS)


def test_scores_are_the_estimators_log_probabilities():
    found = fitted(Sklearn(parameters={"C": 0.1}), training_set(ITEMS, LABELS)).predict(ITEMS)
    rows = (ROWS - ROWS.mean(0)) / np.sqrt(ROWS.var(0).mean())
    wanted = LogisticRegression(C=0.1).fit(rows, LABELS).predict_log_proba(rows)
    np.testing.assert_allclose(found, wanted, atol=1e-2)


@pytest.mark.parametrize(
    ("estimator", "parameters"),
    [
        ("RandomForestClassifier", {"n_estimators": 5}),
        ("HistGradientBoostingClassifier", {"max_iter": 5, "min_samples_leaf": 5}),
        ("KNeighborsClassifier", {}),
        ("MLPClassifier", {"hidden_layer_sizes": [8], "learning_rate_init": 0.1}),
        ("LinearSVC", {}),
        ("GaussianProcessClassifier", {}),
        ("CalibratedClassifierCV", {}),
        ("LinearDiscriminantAnalysis", {}),
    ],
)
def test_estimators_of_each_sort_survive_saving_and_repeat(estimator, parameters):
    step = Sklearn(estimator=estimator, parameters=parameters)
    first, second = (fitted(step, training_set(ITEMS, LABELS)).predict(ITEMS[:20]) for _ in "12")
    assert np.isfinite(first).all()
    assert np.array_equal(first, second)
    assert np.mean(first.argmax(1) == LABELS[:20]) >= 0.9


def test_two_of_three_classes_keep_their_columns():
    labels = 2 * (LABELS == 2)
    found = fitted(Sklearn(estimator="LinearSVC"), training_set(ITEMS, labels)).predict(ITEMS)
    assert np.array_equal(found.argmax(1), labels)


def test_a_subclass_plugs_in_its_own_estimator():
    class Mine(Sklearn):
        def build(self):
            return make_pipeline(StandardScaler(), LogisticRegression())

    assert np.array_equal(
        fitted(Mine(), training_set(ITEMS, LABELS)).predict(ITEMS).argmax(1), LABELS
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"estimator": "LinearSVM"}, "Did you mean 'LinearSVC'"),
        ({"estimator": "os.system"}, "unknown classifier"),
        ({"parameters": {"see": 1}}, "'see'"),
        ({"parameters": {"C": -1}}, "'C' parameter"),
    ],
)
def test_mistakes_are_refused_before_any_work(keys, message):
    with pytest.raises(UserError, match=message):
        Sklearn(**keys).prepare()


def test_a_state_that_names_other_code_is_refused():
    step = fitted(Sklearn(), training_set(ITEMS, LABELS))
    step.predict(ITEMS[:1])
    stranger = skops.io.dumps(make_pipeline(FunctionTransformer(print), LogisticRegression()))
    step = step.with_state(step.state | {"estimator": np.frombuffer(stranger, np.uint8)})
    with pytest.raises(UserError, match=r"does not trust: builtins\.print"):
        step.predict(ITEMS)


def test_a_set_too_large_to_hold_is_refused(monkeypatch):
    monkeypatch.setattr(scikit_learn, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="90 training scans of 8 values"):
        fitted(Sklearn(), training_set(ITEMS, LABELS))
