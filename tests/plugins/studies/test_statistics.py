import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import fer3d
from fer3d_plugins.studies.paired import holm, sign_flip_p, subject_differences
from made_results import predictions


def test_few_subjects_give_the_exact_p():
    parts = np.array([3, -1, 2, 0, 2, 1, -2, 3, 1]) / 7
    exact = stats.permutation_test((parts,), np.sum, permutation_type="samples").pvalue
    assert sign_flip_p(parts) == pytest.approx(exact)
    assert sign_flip_p(np.full(6, 0.1)) == 2 / 2**6
    assert sign_flip_p(np.zeros(30)) == 1


def test_many_subjects_approach_the_sign_test_and_never_give_zero():
    parts = np.repeat([0.1, -0.1], [27, 13])
    assert sign_flip_p(parts) == pytest.approx(stats.binomtest(27, 40).pvalue, abs=0.003)
    assert sign_flip_p(np.ones(100)) == 1 / 2**16


def test_holm_matches_a_worked_example():
    adjusted = holm(np.array([0.04, 0.01, 0.03, 0.005, 0.6, 0.7]))
    np.testing.assert_allclose(adjusted, [0.12, 0.05, 0.12, 0.03, 1, 1])


def test_repeats_are_averaged_and_row_order_does_not_matter():
    first = pd.concat([predictions([[1, 1], [0, 0]]), predictions([[1, 0], [0, 0]], repeat=1)])
    second = predictions([[0, 0], [1, 0]])[::-1]
    np.testing.assert_allclose(subject_differences(first, second), [1.5 / 4, -1 / 4])


def simulated_hits(random, subjects, scans, shifts):
    """Hits by method and subject. People differ, and each suits some methods better than others."""
    ease = random.normal(1.3, 0.8, subjects) + random.normal(0, 0.7, (len(shifts), subjects))
    return random.binomial(scans, special.expit(ease + np.array(shifts)[:, None]))


@pytest.mark.parametrize("subjects", [10, 40])
def test_the_paired_test_keeps_its_error_rate_where_a_test_by_scan_does_not(subjects):
    random, trials = np.random.default_rng(subjects), 1000
    by_subject = by_scan = 0
    for _ in range(trials):
        first, second = simulated_hits(random, subjects, 24, [0, 0])
        by_subject += sign_flip_p(first - second, 1024) <= 0.05
        share = (first.sum() + second.sum()) / (48 * subjects)
        by_scan += abs(sum(first - second)) > 1.96 * np.sqrt(48 * subjects * share * (1 - share))
    assert 0.02 < by_subject / trials < 0.065
    assert by_scan / trials > 0.12


def test_holm_bounds_the_chance_of_any_false_finding_and_real_ones_are_found():
    random, trials = np.random.default_rng(0), 400
    false = found = 0
    for _ in range(trials):
        hits = simulated_hits(random, 20, 24, [0, 0, 0, 0, 1.5])
        pairs = [(a, b) for b in range(5) for a in range(b)]
        adjusted = holm(np.array([sign_flip_p(hits[a] - hits[b], 512) for a, b in pairs]))
        false += (adjusted[:6] <= 0.05).any()
        found += adjusted[6] <= 0.05
    assert false / trials < 0.065
    assert found / trials > 0.8


@pytest.mark.parametrize(
    ("subjects", "mean", "most_scans"), [(20, 1.3, 24), (20, 2.5, 24), (40, 2.5, 7), (100, 1.3, 24)]
)
def test_intervals_cover_the_true_accuracy(subjects, mean, most_scans, monkeypatch):
    monkeypatch.setattr("fer3d.results.metrics.RESAMPLES", 1000)
    random, trials, covered = np.random.default_rng(subjects), 600, 0
    truth = stats.norm(mean, 1).expect(special.expit)
    for _ in range(trials):
        subject = np.repeat(np.arange(subjects), random.integers(3, most_scans + 1, subjects))
        right = (
            random.random(len(subject)) < special.expit(random.normal(mean, 1, subjects))[subject]
        )
        low, high = fer3d.accuracy_interval(
            pd.DataFrame({"subject": subject, "label": True, "predicted": right})
        )
        covered += low <= truth <= high
    assert 0.93 < covered / trials < 0.98


def test_subjects_who_all_score_alike_leave_room_for_doubt():
    low, high = fer3d.accuracy_interval(predictions(np.ones((100, 6))))
    assert (low, high) == (pytest.approx(0.025 ** (1 / 100), abs=0.002), 1)
    assert fer3d.accuracy_interval(predictions(np.zeros((100, 6)))) == pytest.approx((0, 1 - low))
