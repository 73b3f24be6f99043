"""A lab's own scans, listed in a manifest."""

from pathlib import Path

from fer3d import NEUTRAL, Record, UserError
from fer3d_plugins.datasets.on_disk import OnDisk, refuse, walk
from fer3d_plugins.files.manifest import read_manifest


class Folder(OnDisk):
    """Your own scans, from a `manifest.csv` with the columns `path`, `subject` and `label`.

    The columns `intensity` and `landmarks` are optional. `path` is the folder or the manifest.
    """

    name = "folder"
    unkeyed = OnDisk.unkeyed | {"neutral_class"}

    neutral_class: bool = True
    """Score neutral as a class. Otherwise neutral scans only support training."""

    def records(self) -> list[Record]:
        manifest = self._manifest()
        entries, faults = read_manifest(manifest)
        refuse(manifest, faults)
        return [
            Record(
                id=entry.name,
                subject=entry.subject,
                label=entry.label,
                intensity=entry.intensity,
                support=entry.label == NEUTRAL and not self.neutral_class,
                files=entry.files,
            )
            for entry in sorted(entries, key=lambda entry: entry.name)
        ]

    def _manifest(self) -> Path:
        location = self.location()
        if not location.is_dir():
            return location
        found: list[Path] = []
        faults: list[str] = []
        for path in walk(location, faults):
            if found and len(path.parts) > len(found[0].parts):
                break
            if path.name.lower() == "manifest.csv":
                found.append(path)
        if len(found) > 1:
            raise UserError(f"{location} holds {found[0]} and {found[1]}. Give one with --data.")
        if not found:
            refuse(location, faults)
            raise UserError(
                f"{location} holds no manifest.csv. Write one with the columns path, subject and "
                "label, or give the manifest itself with --data."
            )
        return found[0]
