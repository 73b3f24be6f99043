"""Left for right."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fer3d import Augmenter, Record, Scan


class Mirror(Augmenter):
    """The mirror image of each aligned scan. It suits labels that have no left or right."""

    name = "mirror"

    def recipes(self, records: Sequence[Record], seed: int, /) -> list[Record]:
        return [self.recipe(record) for record in records if not record.support]

    def build(self, parents: Sequence[Scan], /, **options: Any) -> Scan:
        scan = parents[0].moved(lambda points: points * [-1, 1, 1])
        landmarks = {_opposite(name): point for name, point in scan.landmarks.items()}
        return replace(scan, triangles=scan.triangles[:, ::-1], landmarks=landmarks)


def _opposite(name: str) -> str:
    words = [{"left": "right", "right": "left"}.get(word, word) for word in name.split("_")]
    if "lip" in words and words[-1].isdigit():  # Lips are numbered across the face.
        words[-1] = str((4 if words[0] == "inner" else 6) - int(words[-1]))
    return "_".join(words)
