import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA

from fer3d import Descriptors, Record, Shape, Training, UserError
from fer3d_plugins.classifiers.local_discriminant import LocalDiscriminant

POSITIONS = np.column_stack([np.arange(60) * 4.0, np.zeros(60)])
LEVELS = {1: 0.5, 2: 0.6, 3: 1.0}
CHANGES = dict(zip("ab", np.random.default_rng(0).normal(0, 0.12, (2, 60)), strict=True))


def people(count, seed, levels=LEVELS, scale=1.0):
    """Scans whose owners differ smoothly, and by more than their expressions do."""
    rng = np.random.default_rng(seed)
    blur = np.exp(-((POSITIONS[:, :1] - POSITIONS[:, 0]) ** 2) / 60)
    scans = []
    for person in range(count):
        rest = 5 + blur @ rng.normal(size=60)
        for label, grade in [("neutral", None), *((c, g) for c in CHANGES for g in levels)]:
            values = rest + levels.get(grade, 0) * CHANGES.get(label, 0) + rng.normal(0, 0.01, 60)
            item = {"one": Descriptors(scale * values[:, None], POSITIONS)}
            scans.append((item, Record(f"{person}{label}{grade}", str(person), label, grade)))
    return scans


def fit(scans, classes=("a", "b"), **parameters):
    scored, support = ([s for s in scans if (s[1].label in classes) == flag] for flag in (1, 0))
    step = LocalDiscriminant(**parameters)
    step.fit(
        Training(
            items=[item for item, _ in scored],
            records=[record for _, record in scored],
            classes=classes,
            support_items=[item for item, _ in support],
            support_records=[record for _, record in support],
        )
    )
    return step


def accuracy(step, scans, classes=("a", "b")):
    scans = [scan for scan in scans if scan[1].label in classes]
    labels = step.predict([item for item, _ in scans]).argmax(axis=1)
    return np.mean([classes[k] == r.label for k, (_, r) in zip(labels, scans, strict=True)])


def test_scores_are_the_likelihood_ratios_of_a_gaussian_mixture():
    scans = people(10, 1, {None: 1.0})
    step = fit(scans, ("a", "b", "neutral"), reach=1e6, ridge=0.5, styles=0)
    rows = np.array([item["one"].values[:, 0] for item, _ in scans]).reshape(10, 3, 60)
    rest, *means = rows.mean(axis=0)
    residuals = (rows - rows.mean(axis=0)).reshape(30, 60)
    ridge = 0.5 * rows.reshape(30, 60).var(axis=0).sum() / 30
    density = multivariate_normal(cov=residuals.T @ residuals / 30 + ridge * np.eye(60)).logpdf
    item = people(1, 2)[3][0]
    probe = item["one"].values[:, 0] - rest
    expected = [
        logsumexp([density(probe - level * (mean - rest)) for level in (0.8, 1, 1.2)])
        for mean in (*means, rest)
    ]
    np.testing.assert_allclose(step.predict([item])[0], expected - density(probe), atol=1e-3)


def test_styles_widen_each_class_in_its_own_way():
    scans = people(10, 1, {None: 1.0})
    rows = np.array([item["one"].values[:, 0] for item, _ in scans]).reshape(10, 3, 60)
    rng = np.random.default_rng(3)
    rows[:, 1:] += rng.normal(size=(10, 2, 1)) * rng.normal(0, 0.2, (2, 60))
    for (item, _), row in zip(scans, rows.reshape(30, 60), strict=True):
        item["one"].values[:, 0] = row
    step = fit(scans, reach=1e6, ridge=0.5, styles=2, graded=False)

    changes = rows[:, 1:] - rows[:, :1]
    personal = (changes - changes.mean(axis=0)).reshape(20, 60)
    pca = PCA(2).fit(personal)
    styles = pca.inverse_transform(pca.transform(personal))
    rest = rows.copy()
    rest[:, 1:] -= changes.mean(axis=0) + styles.reshape(10, 2, 60)
    ridge = 0.5 * rows.reshape(30, 60).var(axis=0).sum() / 30
    shared = np.cov(rest.reshape(30, 60).T, bias=True) + ridge * np.eye(60)
    item = people(1, 2)[3][0]
    probe = item["one"].values[:, 0] - rest.mean(axis=(0, 1))
    expected = [
        multivariate_normal.logpdf(
            probe, change, shared + 0.7 * own.T @ own / 10 + 0.3 * styles.T @ styles / 20
        )
        - multivariate_normal.logpdf(probe, cov=shared)
        for change, own in zip(changes.mean(axis=0), (styles[::2], styles[1::2]), strict=True)
    ]
    np.testing.assert_allclose(step.predict([item])[0], expected, atol=1e-3)


def test_one_scan_of_each_person_is_enough():
    scans = [scan for k, scan in enumerate(people(150, 1, {None: 1.0})) if k % 3 == k // 3 % 3]
    assert accuracy(fit(scans, ridge=0.01), people(20, 2, {None: 1.0})) > 0.9


def test_it_measures_how_strong_each_intensity_is():
    levels = fit(people(12, 1)).state["one.levels"]
    np.testing.assert_allclose(levels / levels[-1], list(LEVELS.values()), atol=0.02)


def test_local_covariances_discount_the_shapes_of_unseen_people():
    train, test = people(8, 1), people(40, 2)
    local = accuracy(fit(train, ridge=0.01, reach=20), test)
    assert local > 0.95
    assert local > accuracy(fit(train, ridge=0.01, reach=1e6), test) + 0.15


def test_the_unit_of_a_stream_does_not_matter():
    small, large = (
        fit(people(6, 1, scale=scale)).predict([people(1, 2, scale=scale)[2][0]])
        for scale in (1e-3, 1e3)
    )
    np.testing.assert_allclose(small, large, atol=1e-3)


@pytest.mark.parametrize("levels", [LEVELS, {None: 1.0}])
def test_it_needs_no_neutral_scans(levels):
    train = [scan for scan in people(20, 1, levels) if scan[1].label != "neutral"]
    assert accuracy(fit(train, ridge=0.01), people(20, 2, levels)) > 0.9


def test_constant_features_give_equal_scores():
    scans = people(3, 1, scale=0.0)
    [scores] = fit(scans).predict([scans[0][0]])
    assert np.isfinite(scores).all()
    assert scores[0] == scores[1]


def test_a_wide_stream_is_refused_before_any_work():
    with pytest.raises(UserError, match="limit is 4,096"):
        LocalDiscriminant().plan(Shape(100, count=9, size=1275))
