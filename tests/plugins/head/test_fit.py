import numpy as np
import pytest
from scipy.optimize import lsq_linear
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from fer3d import Scan
from fer3d_plugins.geometry.similarity import Similarity
from fer3d_plugins.head import fit
from fer3d_plugins.head.model import load_head
from fer3d_plugins.head.scanner import scan_face


@pytest.mark.parametrize(
    "shown", [("jaw_open",), ("mouth_smile_left", "mouth_smile_right"), ("mouth_pucker",)]
)
def test_it_recovers_pose_actions_and_surface(shown):
    head, rng = load_head(), np.random.default_rng(1)
    active = np.isin(head.action_names, shown)
    cage = head.cage(rng.standard_normal(len(head.identity_modes)), 0.8 * active)
    pose = Similarity(Rotation.from_rotvec([0.1, -0.2, 0.1]).as_matrix(), np.array([5.0, 9, -30]))
    scan = scan_face(cage, pose, 0.15, rng)

    found = fit.fit_head(Scan(scan.vertices, scan.triangles))

    assert Rotation.from_matrix(found.pose.rotation @ pose.rotation).magnitude() < np.radians(5)
    assert found.actions.min() >= 0
    assert found.actions[active].min() > max(0.4, found.actions[~active].max())
    assert np.median(KDTree(found.vertices).query(scan.vertices)[0]) < 1.6
    assert np.linalg.norm(found.landmarks - scan.points(), axis=1).mean() < 2


def test_the_bounded_solve_matches_scipy():
    head, rng = load_head(), np.random.default_rng(0)
    counts = [7, len(head.identity_modes), len(head.action_modes)]
    design, side = rng.normal(size=(300, sum(counts))), rng.normal(size=300)
    prior = np.diag(np.repeat([0, 1 / fit.IDENTITY_SD, 1 / fit.ACTION_SD], counts))
    expected = lsq_linear(
        np.vstack([design, prior]),
        np.pad(side, (0, sum(counts))),
        (np.repeat([-np.inf, -np.inf, 0], counts), np.inf),
        method="bvls",
    )
    np.testing.assert_allclose(np.concatenate(fit._solve(design, side)), expected.x, atol=1e-8)
