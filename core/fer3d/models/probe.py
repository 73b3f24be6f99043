"""A synthetic face in each saved model, which shows whether changed code still scores alike."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel

from fer3d.components.base import Step
from fer3d.data.scan import LANDMARK_NAMES, Scan
from fer3d.digests import digest
from fer3d.engine import steps
from fer3d.engine.store import code_of
from fer3d.engine.workers import Work
from fer3d.errors import UserError
from fer3d.models.model import Model

#: In logits. Another device or library version rounds differently, by much less than this.
TOLERANCE = 0.1
PLACE = "probe"


class Probe(BaseModel):
    #: A digest of each step's code and assets at training.
    code: list[str]
    #: The face's logits then, or none if the pipeline refused it.
    logits: list[float]


def _steps(model: Model) -> list[Step]:
    # The face has its landmarks: a better landmarker finds the same points, and may stand in.
    return list(model.pipeline.steps())[1:]


def _code(model: Model) -> list[str]:
    return [digest(sorted(code_of(step).values()), step.fingerprint()) for step in _steps(model)]


def _logits(model: Model, face: Mapping[str, np.ndarray]) -> list[float]:
    landmarks = dict(zip(LANDMARK_NAMES, face["landmarks"], strict=True))
    scan = Scan(face["vertices"], face["triangles"], landmarks)
    try:
        [logits] = model.logits([steps.preprocessed(scan, model.pipeline.preparation, Work())])
    except Exception:  # A plugin made for other scans may fail on this one in any way.
        return []
    return (logits - logits.mean()).tolist()


def make_probe(model: Model) -> tuple[Probe, dict[str, np.ndarray]]:
    demo = model.catalog.build("dataset", {"use": "demo", "subjects": 1})
    scan = demo.load(demo.records()[-1])
    face = {
        "vertices": scan.vertices.astype(np.float32),
        "triangles": scan.triangles.astype(np.min_scalar_type(len(scan.vertices))),
        "landmarks": scan.points(),
    }
    return Probe(code=_code(model), logits=_logits(model, face)), face


def check_probe(model: Model, probe: Probe, face: Mapping[str, np.ndarray]) -> None:
    """Refuse a model whose steps no longer compute what they did in training."""
    now = zip(_steps(model), probe.code, _code(model), strict=False)
    changed = dict.fromkeys(steps.label(step) for step, then, here in now if then != here)
    if not changed:
        return
    if not _is_sound(face):
        raise UserError("it is damaged: its probe is no mesh. Copy it again.")
    logits = _logits(model, face)
    if not 0 < len(logits) == len(probe.logits) or not np.allclose(
        logits, probe.logits, rtol=0, atol=TOLERANCE
    ):
        raise UserError(
            f"the code of {', '.join(changed)} has changed since it was trained, and no longer "
            "gives its scores. Restore that version of the plugin, or train again."
        )


def _is_sound(face: Mapping[str, np.ndarray]) -> bool:
    """Compiled code trusts a mesh's indices, and this one may come from a stranger."""
    parts = [face.get(name, np.empty(0)) for name in ("vertices", "triangles", "landmarks")]
    vertices, triangles, landmarks = parts
    return (
        all(part.shape[1:] == (3,) and np.isfinite(part).all() for part in parts)
        and len(landmarks) == len(LANDMARK_NAMES)
        and triangles.dtype.kind == "u"
        and bool((triangles < len(vertices)).all())
    )
