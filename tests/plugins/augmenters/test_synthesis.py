from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from demo_faces import aligned_face
from fer3d import UserError
from fer3d_plugins.augmenters.cpd import Cpd
from fer3d_plugins.augmenters.mirror import Mirror
from fer3d_plugins.augmenters.rotation import Rotation
from fer3d_plugins.augmenters.transfer import Transfer
from fer3d_plugins.datasets.demo import Demo
from fer3d_plugins.geometry.normals import vertex_normals

TARGET, OWN_NEUTRAL, REFERENCE = "S002_surprise_4", "S002_neutral", "S001_neutral"


def faces(*names):
    return [aligned_face(name) for name in names]


def references(recipes):
    return {recipe.parents[-1].subject for recipe in recipes}


@pytest.mark.parametrize(("augmenter", "total"), [(Cpd(), 40_800), (Rotation(), 31_200)])
def test_100_subjects_give_the_papers_counts(augmenter, total):
    recipes = augmenter.recipes(Demo(subjects=100).records(), 0)
    assert 2400 + len({recipe.id for recipe in recipes}) == total
    assert all(recipe.label == recipe.parents[0].label != "neutral" for recipe in recipes)


def test_folds_and_sweeps_share_references_in_any_record_order():
    records = Demo().records()
    four = references(Cpd(references=4).recipes(records, 0))
    assert four < references(Cpd(references=5).recipes(records[::-1], 0))
    assert four != references(Cpd(references=4).recipes(records, 1))
    gone = min(four)
    fewer = [record for record in records if record.subject != gone]
    assert four - references(Cpd(references=4).recipes(fewer, 0)) == {gone}


@pytest.mark.parametrize("kind", [Cpd, Transfer])
def test_too_few_neutral_scans_are_refused_with_both_numbers(kind):
    with pytest.raises(UserError, match=r"references = 16 .* there are 3"):
        kind().recipes(Demo(subjects=3).records(), 0)


def test_neutral_may_be_a_class():
    records = Demo(subjects=3, neutral=True).records()
    assert len(Cpd(references=2).recipes(records, 0)) == 2 * 3 * 25
    assert len(Transfer(references=2).recipes(records, 0)) == 2 * 3 * 24


def test_transfer_passes_over_a_subject_without_a_neutral_scan():
    records = [record for record in Demo(subjects=3).records() if record.id != OWN_NEUTRAL]
    recipes = Transfer(references=2).recipes(records, 0)
    assert set().union(*(recipe.subjects for recipe in recipes)) == {"S001", "S003"}


def test_transfer_adds_the_targets_motion_to_the_reference():
    target, neutral, reference = faces(TARGET, OWN_NEUTRAL, REFERENCE)
    built = Transfer().build([target, neutral, reference])
    motion = target.points() - neutral.points()
    np.testing.assert_allclose(built.points(), reference.points() + motion, atol=1e-6)
    gaps, nearest = KDTree(reference.vertices).query(reference.points())
    strayed = np.linalg.norm((built.vertices - reference.vertices)[nearest] - motion, axis=1)
    assert np.median(strayed) < np.median(gaps)


def test_transfer_parts_lips_that_share_a_landmark():
    target, neutral, reference = faces(TARGET, OWN_NEUTRAL, REFERENCE)
    closed = {**reference.landmarks, "inner_lower_lip_2": reference.landmarks["inner_upper_lip_2"]}
    built = Transfer().build([target, neutral, replace(reference, landmarks=closed)])
    most = np.abs(target.points() - neutral.points()).max()
    assert 0.5 * most < np.abs(built.vertices - reference.vertices).max() < 1.5 * most


@pytest.mark.parametrize("fit", ["landmarks", "dense"])
def test_cpd_recovers_a_smooth_warp_of_the_mesh(fit):
    reference = aligned_face(REFERENCE)
    target = reference.moved(lambda points: points * [0.95, 1.1, 1.0])
    built = Cpd(fit=fit, points=1500, iterations=60).build([target, reference])
    before = np.linalg.norm(reference.points() - target.points(), axis=1).mean()
    assert np.linalg.norm(built.points() - target.points(), axis=1).mean() < before / 3
    np.testing.assert_array_equal(built.triangles, reference.triangles)
    np.testing.assert_allclose(built.landmarks["nose_tip"], 0, atol=1e-9)


@pytest.mark.parametrize("augmenter", [Cpd(), Cpd(fit="dense", points=200), Transfer()])
def test_a_batch_gives_what_single_recipes_give(augmenter):
    own = [OWN_NEUTRAL] if isinstance(augmenter, Transfer) else []
    pairs = [(TARGET, REFERENCE), (TARGET, "S003_neutral"), ("S002_fear_4", REFERENCE)]
    parents = [faces(target, *own, reference) for target, reference in pairs]
    for scans, built in zip(parents, augmenter.build_batch(parents, [{}] * 3), strict=True):
        np.testing.assert_array_equal(built.vertices, augmenter.build(scans).vertices)


def test_rotation_turns_mesh_and_landmarks_about_the_nose_tip():
    face = aligned_face(TARGET)
    turned = Rotation().build([face], axis="y", degrees=90.0)
    np.testing.assert_allclose(turned.vertices, face.vertices[:, ::-1] * [1, 1, -1], atol=1e-9)
    np.testing.assert_allclose(turned.points(), face.points()[:, ::-1] * [1, 1, -1], atol=1e-9)


def test_a_mirrored_face_is_a_face_with_its_own_left_and_right():
    face = aligned_face(TARGET)
    mirrored = Mirror().build([face])
    assert np.linalg.norm(mirrored.points() - face.points(), axis=1).max() < 6
    np.testing.assert_allclose(
        vertex_normals(mirrored.vertices, mirrored.triangles),
        vertex_normals(face.vertices, face.triangles) * [-1, 1, 1],
        atol=1e-9,
    )
    np.testing.assert_array_equal(Mirror().build([mirrored]).points(), face.points())
