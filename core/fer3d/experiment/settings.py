"""Changing an experiment's table by dotted keys, for `--set` and for sweeps."""

import itertools
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fer3d.errors import UserError, naming, unknown


def parse_settings(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts. A value is read as TOML, and anything else is a bare string."""
    settings = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise UserError(f"--set {assignment}: write KEY=VALUE, as in protocol.folds=5.")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = text
    return settings


def _plain(value: Any) -> Any:
    """A deep copy, with paths and NumPy's values as a TOML file would give them."""
    if isinstance(value, Mapping):
        return {key: _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(one) for one in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return str(value) if isinstance(value, Path) else value


def axes_left_free(axes: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A sweep's axes, less those that `settings` fix. No setting may be lost to the others."""
    fixed = {key.removesuffix(".use") for key in settings}
    free = {axis: values for axis, values in axes.items() if axis.removesuffix(".use") not in fixed}
    # An axis of `streams` picks among them, and replaces none.
    for axis, key in itertools.product(free.keys() - {"streams"}, settings):
        swept, given = axis.split("."), key.split(".")
        if len(swept) <= len(given) and all(
            a == b or "*" in (a, b) for a, b in zip(swept, given, strict=False)
        ):
            raise UserError(
                f"{key}: the sweep over {axis} would replace this setting. Set {axis} itself, or "
                "change the sweep."
            )
    return free


def with_settings(table: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    changed = _plain(table)
    subset = isinstance(settings.get("streams"), list)
    # Components are chosen before their parameters are set, and streams are dropped last.
    for key in sorted(settings, key=lambda key: key.removesuffix(".use").count(".")):
        if not (subset and key == "streams"):
            with naming(key):
                _assign(changed, _parts(key), _plain(settings[key]))
    if subset:
        streams = changed.get("streams", {})
        for name in settings["streams"]:
            if str(name) not in streams:
                raise UserError(f"streams: {unknown('stream', str(name), streams)}")
        changed["streams"] = {name: streams[name] for name in settings["streams"]}
    return changed


def _parts(key: str) -> list[str]:
    # The keys under [sweep] are themselves dotted.
    return key.split(".", 1 if key.startswith("sweep.") else -1)


def _assign(node: Any, parts: list[str], value: Any) -> None:
    head, *rest = parts
    if head == "*":
        for each in range(len(node)) if isinstance(node, list) else list(node):
            _assign(node, [str(each), *rest], _plain(value))
        return
    place: Any = _position(node, head) if isinstance(node, list) else head
    if not rest:
        if head == "use" and node.get("use") != value:
            node.clear()  # The old parameters were another component's.
        node[place] = value
        return
    child = node.get(place, {}) if isinstance(node, dict) else node[place]
    if isinstance(child, str):
        child = {"use": child}
    if not isinstance(child, dict | list):
        raise UserError(f"{head} is a single value, and has no key {rest[0]!r}.")
    node[place] = child
    _assign(child, rest, value)


def _position(entries: list[Any], name: str) -> int:
    """An entry of a list, by its number from 0 or by its component's name."""
    if name.isdecimal() and int(name) < len(entries):
        return int(name)
    names = [str(entry.get("use") if isinstance(entry, dict) else entry) for entry in entries]
    if name not in names:
        raise UserError(unknown("entry", name, names))
    return names.index(name)


def flattened(table: Any, prefix: str = "") -> dict[str, Any]:
    """Dotted keys and their values. Lists of tables are numbered, and other lists stay whole."""
    if isinstance(table, list) and table and all(isinstance(entry, dict) for entry in table):
        table = dict(enumerate(table))
    if not isinstance(table, dict):
        return {prefix.removesuffix("."): table}
    return {
        k: v for key, one in table.items() for k, v in flattened(one, f"{prefix}{key}.").items()
    }
