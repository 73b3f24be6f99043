"""BU-3DFE, as Binghamton University delivers it."""

from typing import Annotated

from pydantic import Field

from fer3d import EXPRESSIONS, NEUTRAL, Record, UserError
from fer3d_plugins.datasets.on_disk import OnDisk

_LABELS = dict(zip(("AN", "DI", "FE", "HA", "SA", "SU"), EXPRESSIONS, strict=True))


class Bu3dfe(OnDisk):
    """BU-3DFE: 100 subjects, each with six expressions at four intensities and a neutral."""

    name = "bu3dfe"
    citation = (
        "L. Yin, X. Wei, Y. Sun, J. Wang and M. J. Rosato. A 3D facial expression database for "
        "facial behavior research. FG 2006."
    )
    unkeyed = OnDisk.unkeyed | {"intensities", "neutral_class", "raw"}

    intensities: tuple[Annotated[int, Field(ge=1, le=4)], ...] = Field((1, 2, 3, 4), min_length=1)
    """The intensities to keep, from 1 (weakest) to 4."""
    neutral_class: bool = False
    """Score neutral as a seventh class. Otherwise neutral scans only support training."""
    raw: bool = False
    """Read the uncropped `_RAW.wrl` scans with their `.pse` points, not the cropped faces."""

    def records(self) -> list[Record]:
        kind, marks = ("RAW", "pse") if self.raw else ("F3D", "bnd")
        scan = rf"[FM]\d{{4}}_(NE00|({'|'.join(_LABELS)})0[1-4])[A-Z]{{2}}"
        files = self.files_named(rf"{scan}_{kind}\.(wrl|{marks})")
        records = []
        for name, path in files.items():
            if not name.endswith(".wrl"):
                continue
            stem = name.removesuffix(".wrl")
            label, intensity = _LABELS.get(stem[6:8].upper(), NEUTRAL), int(stem[8:10])
            if label != NEUTRAL and intensity not in self.intensities:
                continue
            landmarks = files.get(f"{stem}.{marks}")
            records.append(
                Record(
                    id=stem.upper(),
                    subject=stem[:5].upper(),
                    label=label,
                    intensity=intensity,
                    support=label == NEUTRAL and not self.neutral_class,
                    files=(path, landmarks) if landmarks else (path,),
                )
            )
        if all(record.support for record in records):
            raise UserError(
                f"{self.location()} holds no BU-3DFE scan of intensity "
                f"{', '.join(map(str, self.intensities))}, such as F0001/F0001_AN04WH_{kind}.wrl. "
                "Give the folder that holds the subjects' folders, with any archives unpacked."
            )
        return records
