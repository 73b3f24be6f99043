"""Immutable HDF5 shards, on a shelf for each step.

A shard is named by its checksum, and has a group for each scan. After the HDF5 data comes a JSON
index of where each array lies, then that index's length. Arrays are read straight from those
offsets: that is quick in any order, and a damaged file never reaches the HDF5 library.
"""

import hashlib
import io
import json
import logging
import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from fer3d.data.item import Item
from fer3d.digests import check_loaded_code
from fer3d.errors import RunError
from fer3d.files import write_atomically

FORMAT = 1
log = logging.getLogger("fer3d")


def file_checksum(path: Path) -> str:
    """Several times as fast as SHA-256, which counts when a run reads gigabytes to check them."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def content_key(arrays: Mapping[str, np.ndarray]) -> str:
    hasher = xxhash.xxh3_128()
    for name, array in sorted(arrays.items()):
        hasher.update(f"{name}{array.dtype.str}{array.shape}".encode())
        hasher.update(array.tobytes())
    return hasher.hexdigest()


@dataclass(frozen=True)
class Entry:
    """Where one scan's arrays lie, and JSON `notes` that can be had without reading them."""

    shard: str
    arrays: Mapping[str, tuple[int, str, Sequence[int]]]
    notes: Mapping[str, Any]

    def read(self) -> dict[str, np.ndarray]:
        arrays = {}
        with Path(self.shard).open("rb") as file:
            for name, (offset, dtype, shape) in self.arrays.items():
                array = np.empty(math.prod(shape), dtype)
                file.seek(offset)
                if file.readinto(array.view(np.uint8).data) != array.nbytes:
                    raise RunError(f"{self.shard}: it was cut short during the run. Run again.")
                arrays[name] = array.reshape(shape)
        return arrays


@dataclass(frozen=True)
class View(Sequence[Any]):
    """Stored items, each read when it is asked for."""

    item_type: type[Item]
    entries: Sequence[Entry]

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return View(self.item_type, self.entries[index])
        return self.item_type.from_arrays(self.entries[index].read())


@dataclass(frozen=True)
class Row:
    """What to store for one scan."""

    key: str
    scan: str
    arrays: Mapping[str, np.ndarray]
    notes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Shelf:
    """The shards of one step."""

    folder: Path
    #: Says which step this is, to someone who opens a shard.
    step: str
    #: The digests of the modules that the run's keys were made from.
    code: Mapping[str, str] = field(default_factory=dict, compare=False)

    def find(self, keys: Collection[str]) -> dict[str, Entry]:
        """The entries for those of `keys` that are stored. Damaged shards are removed."""
        found: dict[str, Entry] = {}
        missing = set(keys)
        for shard in sorted(self.folder.glob("*.h5")):
            try:
                with shard.open("rb") as file:
                    end = file.seek(-8, os.SEEK_END)
                    file.seek(end - int.from_bytes(file.read(8), "little"))
                    index = json.loads(file.read()[:-8])
                if not (wanted := missing.intersection(index)):
                    continue
                if file_checksum(shard) != shard.stem:
                    raise ValueError("wrong checksum")
            except FileNotFoundError:
                continue
            except PermissionError:
                raise
            except (OSError, ValueError, TypeError):
                log.warning(f"{shard} is damaged. What it held will be computed again.")
                shard.unlink(missing_ok=True)
                continue
            found |= {key: Entry(str(shard), **index[key]) for key in wanted}
            missing -= wanted
        return found

    def write(self, rows: Iterable[Row]) -> dict[str, Entry]:
        """Store rows as one shard. It is built in memory, since HDF5 crashes on a full disk."""
        import h5py

        check_loaded_code(self.code)
        buffer, index = io.BytesIO(), {}
        with h5py.File(buffer, "w") as file:
            file.attrs.update(format=FORMAT, step=self.step)
            for row in {row.key: row for row in rows}.values():
                group, places = file.create_group(row.key), {}
                group.attrs["scan"] = row.scan.encode(errors="backslashreplace").decode()
                for name, given in row.arrays.items():
                    array = np.asarray(given)
                    if array.dtype.kind not in "biufcS":
                        raise RunError(
                            f"{self.step}: {name!r} must be an array of numbers or bytes."
                        )
                    offset = group.create_dataset(name, data=array).id.get_offset()
                    places[name] = (offset or 0, array.dtype.str, array.shape)
                index[row.key] = {"arrays": places, "notes": row.notes}
        if not index:
            return {}
        trailer = json.dumps(index).encode()
        buffer.seek(0, os.SEEK_END)
        buffer.write(trailer + len(trailer).to_bytes(8, "little"))
        shard = self.folder / f"{xxhash.xxh3_128_hexdigest(buffer.getbuffer())}.h5"
        write_atomically(shard, buffer.getbuffer())
        return {key: Entry(str(shard), **place) for key, place in index.items()}
