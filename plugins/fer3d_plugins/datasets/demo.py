"""Simulated faces from the shipped head model."""

from typing import Annotated

import numpy as np
from pydantic import Field

from fer3d import EXPRESSIONS, NEUTRAL, Dataset, Record, Scan, UserError, file_digest
from fer3d_plugins.geometry.similarity import Similarity
from fer3d_plugins.head.facs import personal_expression
from fer3d_plugins.head.model import ASSET, load_head
from fer3d_plugins.head.scanner import scan_face

#: The share of a person's strongest expression, by intensity. Neutral is 0.
STRENGTHS = (0.0, 0.35, 0.55, 0.78, 1.0)
#: Standard deviations of pitch, yaw and roll.
POSE_DEGREES = (5.0, 6.0, 3.0)


class Demo(Dataset):
    """Synthetic faces that need no download: six expressions and a neutral for each subject."""

    name = "demo"
    unkeyed = Dataset.unkeyed | {"subjects", "intensities", "neutral", "seed", "noise"}

    subjects: int = Field(20, ge=1, le=10_000)
    """How many people. A larger number keeps the people of a smaller one."""
    intensities: tuple[Annotated[int, Field(ge=1, le=4)], ...] = Field((1, 2, 3, 4), min_length=1)
    """The levels of each expression, from 1 (slight) to 4 (strongest)."""
    neutral: bool = False
    """Score neutral as a seventh class. Otherwise neutral scans are support records."""
    seed: int = Field(0, ge=0)
    """Another seed gives other people."""
    noise: float = Field(0.15, ge=0, le=2)
    """The scanner's noise in depth: a standard deviation in millimetres."""

    def is_synthetic(self) -> bool:
        return True

    def fingerprint(self) -> str:
        return file_digest(ASSET)

    def records(self) -> list[Record]:
        if self.path is not None:
            raise UserError(
                f"the demo dataset reads no files, but was given {self.path}. "
                "Name the dataset that is there with --dataset, or leave out --data."
            )
        levels = sorted(set(self.intensities))
        faces = [(NEUTRAL, 0), *((label, level) for label in EXPRESSIONS for level in levels)]
        return [self._record(person, *face) for person in range(self.subjects) for face in faces]

    def _record(self, person: int, expression: str, level: int) -> Record:
        subject = f"S{person + 1:03}" + (f"-{self.seed}" if self.seed else "")
        return Record(
            id=f"{subject}_{expression}" + (f"_{level}" if level else ""),
            subject=subject,
            label=expression,
            intensity=level or None,
            support=expression == NEUTRAL and not self.neutral,
            options={
                "seed": self.seed,
                "person": person,
                "expression": expression,
                "level": level,
                "noise": self.noise,
            },
        )

    def load(self, record: Record, /) -> Scan:
        from scipy.spatial.transform import Rotation

        head, options = load_head(), record.options
        kind = (NEUTRAL, *EXPRESSIONS).index(options["expression"])
        person, style, sitting = (
            np.random.default_rng([options["seed"], options["person"], *stream])
            for stream in ([1], [2, kind], [3, kind, options["level"]])
        )
        identity = person.standard_normal(len(head.identity_modes))
        # No face is wholly at rest, and none repeats an expression exactly.
        actions = np.abs(sitting.normal(0, 0.025, len(head.action_names)))
        if kind:
            strongest = personal_expression(options["expression"], style)
            actions += (
                STRENGTHS[options["level"]] * strongest * sitting.normal(1, 0.1, len(actions))
            )
        turn = Rotation.from_euler("xyz", sitting.normal(0, POSE_DEGREES), degrees=True)
        pose = Similarity(turn.as_matrix(), sitting.normal(0, 10, 3))
        return scan_face(head.cage(identity, actions), pose, options["noise"], sitting)
