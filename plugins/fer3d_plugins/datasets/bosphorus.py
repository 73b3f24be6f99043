"""The Bosphorus database, as Boğaziçi University delivers it."""

from collections import defaultdict

from fer3d import EXPRESSIONS, NEUTRAL, Record, UserError
from fer3d_plugins.datasets.on_disk import OnDisk

_CODES = ("E_ANGER", "E_DISGUST", "E_FEAR", "E_HAPPY", "E_SADNESS", "E_SURPRISE", "N_N")
_LABELS = dict(zip(_CODES, (*EXPRESSIONS, NEUTRAL), strict=True))


class Bosphorus(OnDisk):
    """Bosphorus: the six emotions, which not every subject has, and each one's first neutral."""

    name = "bosphorus"
    citation = (
        "A. Savran, N. Alyüz, H. Dibeklioğlu, O. Çeliktutan, B. Gökberk, B. Sankur and L. Akarun. "
        "Bosphorus database for 3D face analysis. BIOID 2008."
    )
    unkeyed = OnDisk.unkeyed | {"neutral_class", "complete_subjects"}

    neutral_class: bool = True
    """Score neutral as a seventh class. Otherwise neutral scans only support training."""
    complete_subjects: bool = False
    """Keep only the subjects who have all six emotions."""

    def records(self) -> list[Record]:
        files = self.files_named(rf"bs\d{{3}}_({'|'.join(_CODES)})_\d+\.(bnt|lm3)")
        records, labels = [], defaultdict[str, set[str]](set)
        for name, path in files.items():
            if not name.endswith(".bnt"):
                continue
            stem = name.removesuffix(".bnt")
            subject, scan = stem[:5], stem[6:].upper()
            label = _LABELS[scan.rpartition("_")[0]]
            if label == NEUTRAL and NEUTRAL in labels[subject]:
                continue
            labels[subject].add(label)
            landmarks = files.get(f"{stem}.lm3")
            records.append(
                Record(
                    id=f"{subject}_{scan}",
                    subject=subject,
                    label=label,
                    support=label == NEUTRAL and not self.neutral_class,
                    files=(path, landmarks) if landmarks else (path,),
                )
            )
        if all(record.label == NEUTRAL for record in records):
            raise UserError(
                f"{self.location()} holds no Bosphorus scan such as bs000/bs000_E_HAPPY_0.bnt. "
                "Give the folder that holds the subjects' folders, with any archives unpacked."
            )
        if self.complete_subjects:
            records = [record for record in records if labels[record.subject] >= set(EXPRESSIONS)]
        if not records:
            raise UserError(
                f"none of the {len(labels)} subjects in {self.location()} has all six emotions. "
                "Set complete_subjects = false."
            )
        return records
