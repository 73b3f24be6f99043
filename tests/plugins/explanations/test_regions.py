import numpy as np
import pytest
from scipy.special import softmax

import fer3d
from fer3d_plugins.explanations.regions import region_evidence


def gap(scan, one, other):
    return np.linalg.norm(np.subtract(*scan.points([one, other])))


@pytest.mark.parametrize(
    ("measure", "heights"),
    [
        (("upper_lip_3", "lower_lip_3"), (-75, -20)),
        (("left_brow_upper_3", "left_eye_inner"), (25, 80)),
    ],
)
def test_the_evidence_lies_where_the_classifier_looks(measure, heights):
    demo = fer3d.load_dataset("demo", subjects=2)
    [number, *_] = [
        k for k, r in enumerate(demo.records) if (r.label, r.intensity) == ("surprise", 4)
    ]
    scan = fer3d.preprocess(demo[number])

    def probabilities(scans):
        logits = [[0, 2 + gap(one, *measure) - gap(scan, *measure)] for one in scans]
        return softmax(np.array(logits) / 4, axis=1)

    whole, evidence = region_evidence(scan, ("anger", "surprise"), probabilities)
    assert whole.argmax() == 1
    assert evidence.max() > 0.05
    strong = scan.vertices[evidence > evidence.max() / 2]
    assert heights[0] < np.median(strong[:, 1]) < heights[1]
    assert np.abs(evidence[np.abs(scan.vertices[:, 1] - np.mean(heights)) > 60]).max() < 0.01
