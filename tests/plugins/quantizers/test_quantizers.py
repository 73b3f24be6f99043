import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.vq import vq
from scipy.spatial.distance import cdist
from scipy.special import softmax

from fer3d import Descriptors, Shape, UserError
from fer3d_plugins.quantizers.bag_of_features import BagOfFeatures
from fer3d_plugins.quantizers.concatenate import Concatenate
from fitting import fitted, training_set


def scans(count, regions=4):
    """A descriptor's first value tells its region, and its second its class."""
    values = np.random.default_rng(0).normal(size=(count, regions, 3))
    values[..., 0] += 20 * np.arange(regions)
    values[1::2, :, 1] += 20
    return [Descriptors(rows, np.zeros((regions, 2))) for rows in values]


def test_hard_votes_go_to_the_nearest_word():
    items = scans(30)
    bag = fitted(BagOfFeatures(words=9, codebook="shared", assignment="hard"), training_set(items))
    for item, found in zip(items, bag.transform(items), strict=True):
        counts = np.bincount(vq(item.values, bag.state["words"])[0], minlength=9)
        np.testing.assert_allclose(found.values**2, counts / 4, atol=1e-6)


def test_soft_votes_follow_the_closed_form():
    items = scans(30)
    bag = fitted(BagOfFeatures(words=3, codebook="shared", softness=0.5), training_set(items))
    squared = np.array([cdist(item.values, bag.state["words"], "sqeuclidean") for item in items])
    wanted = softmax(-squared / (0.5 * squared.min(2).mean()), axis=2).mean(1)
    np.testing.assert_allclose([v.values**2 for v in bag.transform(items)], wanted, atol=1e-5)


def test_a_divided_codebook_with_a_word_a_cell_holds_the_class_means():
    items = scans(30)
    bag = fitted(BagOfFeatures(words=8), training_set(items))
    values = np.array([item.values for item in items])
    means = np.stack([values[0::2].mean(0), values[1::2].mean(0)], axis=1)
    np.testing.assert_allclose(bag.state["words"].reshape(4, 2, 3), means, atol=1e-4)
    swapped = Descriptors(items[0].values[[1, 1, 1, 1]], items[0].positions)
    votes = bag.transform([swapped])[0].values.reshape(4, 2) ** 2
    np.testing.assert_allclose(votes.sum(1), 0.25, atol=1e-6)


@given(
    st.integers(2, 44), st.sampled_from(["divided", "shared"]), st.sampled_from(["soft", "hard"])
)
def test_any_codebook_gives_unit_histograms_whatever_the_batch(words, codebook, assignment):
    items, bag = scans(11), BagOfFeatures(words=words, codebook=codebook, assignment=assignment)
    bag = fitted(bag, training_set(items, labels=[0] * 7 + [1] * 3 + [3]))
    together = bag.transform(items)
    assert together[3].values.shape == (bag.plan(Shape(11, 4, 3)).size,)
    assert np.linalg.norm(together[3].values) == pytest.approx(1)
    assert np.array_equal(bag.transform(items[3:4])[0].values, together[3].values)


def test_more_words_than_descriptors_are_refused_with_both_numbers():
    with pytest.raises(UserError, match=r"512 words .* give 400"):
        BagOfFeatures().plan(Shape(10, 40))
    with pytest.raises(UserError, match=r"512 words .* give 40"):
        fitted(BagOfFeatures(), training_set(scans(10)))


def test_only_a_shared_codebook_takes_scans_with_other_numbers_of_regions():
    items = scans(6) + scans(6, regions=5)
    assert (
        len(fitted(BagOfFeatures(words=8, codebook="shared"), training_set(items)).transform(items))
        == 12
    )
    with pytest.raises(UserError, match='codebook = "shared"'):
        fitted(BagOfFeatures(words=8), training_set(items))


def test_concatenate_keeps_the_regions_in_order():
    item = Descriptors(np.arange(6).reshape(3, 2), np.zeros((3, 2)))
    assert Concatenate().transform([item])[0].values.tolist() == [0, 1, 2, 3, 4, 5]
    assert Concatenate().plan(Shape(9, 3, 2)) == Shape(9, size=6)
