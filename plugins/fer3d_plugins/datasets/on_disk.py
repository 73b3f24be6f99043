"""What the datasets that read files share."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from fer3d import Dataset, Record, Scan, UserError, load_registry

_DEEPEST = 4


class OnDisk(Dataset):
    """A dataset whose records each hold a mesh file and, perhaps, its landmark file."""

    unkeyed = Dataset.unkeyed | {"synthetic"}

    synthetic: bool = False
    """Declare that the faces are simulated, so that every output says so."""

    def load(self, record: Record, /) -> Scan:
        from fer3d_plugins.files.scan import read_scan

        return read_scan(*record.files)

    def is_synthetic(self) -> bool:
        if self.synthetic:
            return True
        try:
            with self.records()[0].files[0].open("rb") as file:
                return bool(re.search(rb"(?im)^(#|comment) *simulated scan", file.read(1000)))
        except OSError:  # Loading that scan will report it, beside any other faults.
            return False

    def location(self) -> Path:
        if self.path is None:
            entry = load_registry().datasets.get(self.name)
            apply = f" Apply for it at {entry.apply_at}" if entry and entry.apply_at else ""
            raise UserError(
                f"dataset {self.name}: say where its files are, with --data PATH or with `path` "
                f"under [datasets.{self.name}] in registry.toml.{apply}"
            )
        path = self.path.expanduser().absolute()
        if not os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, it never raises
            raise UserError(
                f"dataset {self.name}: {path} does not exist or can't be reached. "
                "Correct --data, or `path` in registry.toml."
            )
        return path

    def files_named(self, pattern: str) -> dict[str, Path]:
        """The files whose names match, by lower-case name, in any folder near the top."""
        found: dict[str, list[Path]] = defaultdict(list)
        faults: list[str] = []
        wanted = re.compile(pattern, re.IGNORECASE | re.ASCII)
        for path in walk(self.location(), faults):
            if wanted.fullmatch(path.name):
                found[path.name.lower()].append(path)
        for paths in found.values():
            if len(paths) > 1:
                faults.append(f"one name stands for {' and '.join(map(str, paths))}. Keep one.")
        refuse(self.location(), faults)
        return {name: paths[0] for name, paths in sorted(found.items())}


def refuse(listed: Path, faults: Sequence[str]) -> None:
    if faults:
        raise UserError("\n  ".join([f"{listed} has {len(faults)} fault(s):", *faults]))


def walk(root: Path, faults: list[str]) -> Iterable[Path]:
    """Files under `root`, through links, without hidden folders and what macOS adds to archives."""
    level, seen = [root], set()
    for _ in range(_DEEPEST + 1):
        folders, level = level, []
        for folder in folders:
            if (real := folder.resolve()) in seen:
                continue
            seen.add(real)
            try:
                with os.scandir(folder) as listing:
                    entries = sorted((entry.name, entry.is_dir()) for entry in listing)
            except OSError as error:
                faults.append(f"{folder}: {error.strerror}. Give a folder that you may read.")
                continue
            for name, is_folder in entries:
                if name.startswith((".", "__MACOSX", "lost+found", "$RECYCLE", "System Volume")):
                    continue
                if is_folder:
                    level.append(folder / name)
                else:
                    yield folder / name
