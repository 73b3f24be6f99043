"""What there is to choose from: the source of `fer3d list` and of the reference page."""

import inspect
import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from fer3d.catalog import KINDS, Catalog, Offer
from fer3d.components.base import Step
from fer3d.components.fitted import Classifier
from fer3d.errors import UserError, unknown
from fer3d.registry import Registry
from fer3d.tomlfile import SHIPPED

_TYPES = {
    bool: "true or false",
    int: "integer",
    float: "number",
    str: "text",
    Path: "path",
    dict: "table",
}
_BOUNDS = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}


@dataclass(frozen=True)
class Parameter:
    name: str
    #: As an experiment file would give it, or "required" or "unset".
    default: str
    accepts: str
    doc: str


@dataclass(frozen=True)
class Entry:
    name: str
    doc: str
    #: Labelled facts. Empty ones aren't shown.
    facts: dict[str, str]
    parameters: Sequence[Parameter] = ()


@dataclass(frozen=True)
class Section:
    kind: str
    entries: Sequence[Entry]

    @property
    def title(self) -> str:
        return f"{self.kind.replace('_', ' ').capitalize()}s".replace("Spd", "SPD")


def sections(offers: Sequence[Offer], registry: Registry) -> list[Section]:
    """The components by kind, the registry's entries, and the shipped experiments."""
    entries = {
        kind: [_component(one, offers) for one in offers if one.component.kind == kind]
        for kind in KINDS
    }
    entries["named_dataset"] = [
        Entry(
            name,
            "",
            {
                "Reader": entry.reader,
                "Path": str(entry.path or ""),
                "Licence": entry.licence,
                "Apply at": entry.apply_at,
            },
        )
        for name, entry in registry.datasets.items()
    ]
    entries["model"] = [
        Entry(
            name,
            "",
            {
                "Network": f"{model.library}'s {model.architecture}, up to {model.layer}",
                "Channels": str(model.channels or ""),
                "Weights": str(model.file or model.source),
                "Licence": model.licence,
                "Cite": model.citation,
            },
        )
        for name, model in registry.models.items()
    ]
    entries["experiment"] = list(_experiments(SHIPPED / "experiments"))
    return [Section(kind, found) for kind, found in entries.items()]


def plugin_section(catalog: Catalog) -> Section:
    working = [Entry(name, "", {"Version": version}) for name, version in catalog.versions.items()]
    broken = [Entry(name, "", {"Broken": why}) for name, why in catalog.broken.items()]
    return Section("plugin", working + broken)


def chosen(everything: Sequence[Section], wanted: str) -> list[Section]:
    """The entries of one kind, which may be given in the plural, and those of that name."""
    kind = wanted.lower().replace("-", "_").removesuffix("s")
    # Someone who asks for datasets also wants their licences, which the registry has.
    kinds = {kind, f"named_{kind}"}
    found = [
        Section(one.kind, [e for e in one.entries if one.kind in kinds or e.name == wanted])
        for one in everything
    ]
    if not any(section.entries for section in found):
        names = {name for s in everything for name in (s.kind, *(e.name for e in s.entries))}
        raise UserError(unknown("kind or name", wanted, names))
    return found


def as_text(listed: Iterable[Section], width: int) -> Iterator[str]:
    def wrapped(text: str, depth: int) -> list[str]:
        indent = "  " * depth
        return textwrap.wrap(
            " ".join(text.split()),
            width,
            initial_indent=indent,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )

    for section in listed:
        if section.entries:
            yield f"{section.title}\n{'=' * len(section.title)}\n"
        for entry in section.entries:
            yield entry.name
            yield from wrapped(entry.doc, 1)
            for label, fact in entry.facts.items():
                yield from wrapped(f"{label}: {fact}", 1) if fact else ()
            for one in entry.parameters:
                yield from wrapped(f"{one.name} = {one.default} ({one.accepts})", 2)
                yield from wrapped(one.doc, 4)
            yield ""


def _component(offer: Offer, offers: Sequence[Offer]) -> Entry:
    component, facts = offer.component, {}
    if issubclass(component, Step):
        takes = " or ".join(item.noun for item in component.takes)
        gives = "class scores" if issubclass(component, Classifier) else component.gives.noun
        facts["Takes"] = f"{takes}; gives {gives}"
    rivals = [
        f"{other.__qualname__} in {plugin}"
        for other, plugin in offers
        if (other.kind, other.name) == (component.kind, component.name) and other is not component
    ]
    facts |= {
        "Cite": component.citation,
        "Plugin": "" if offer.plugin == "fer3d_plugins" else offer.plugin,
        "Unusable, as its name is also taken by": ", ".join(rivals),
    }
    parameters = [_parameter(name, field) for name, field in component.model_fields.items()]
    return Entry(component.name, inspect.cleandoc(component.__doc__ or ""), facts, parameters)


def _parameter(name: str, field: FieldInfo) -> Parameter:
    if field.is_required():
        default = "required"
    else:
        value = field.get_default(call_default_factory=True, validated_data={})
        default = "unset" if value is None else _written(value)
    accepts = _accepts(field.annotation, field.metadata)
    return Parameter(name, default, accepts, field.description or "")


def _written(value: Any) -> str:
    plain = to_jsonable_python(value, fallback=str)
    return json.dumps(plain, ensure_ascii=False, separators=(", ", " = "))


def _accepts(annotation: Any, limits: Sequence[Any] = ()) -> str:
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        inner = [limit for part in parts[1:] for limit in getattr(part, "metadata", [part])]
        return _accepts(parts[0], [*limits, *inner])
    if origin is Literal:
        return ", ".join(map(_written, parts))
    if origin in (Union, UnionType):
        return " or ".join(_accepts(part, limits) for part in parts if part is not NoneType)
    if origin in (list, tuple):
        members = dict.fromkeys(_accepts(part) for part in parts if part is not Ellipsis)
        return f"list of [{', '.join(members)}]" if members else "list"
    bounds = [
        f"{sign} {getattr(limit, key):.10g}"
        for key, sign in _BOUNDS.items()
        for limit in limits
        if isinstance(getattr(limit, key, None), int | float)
    ]
    noun = _TYPES.get(origin) or getattr(origin, "__name__", str(origin))
    return f"{noun} {' and '.join(bounds)}".strip()


def _experiments(folder: Path) -> Iterator[Entry]:
    """Each is described by the comment at its top."""
    for path in sorted(folder.rglob("*.toml"), key=lambda path: (len(path.parts), path.parts)):
        comment = []
        for line in path.read_text(encoding="utf-8").splitlines():
            if not line.startswith("#"):
                break
            comment.append(line.lstrip("# "))
        yield Entry(path.relative_to(folder).with_suffix("").as_posix(), " ".join(comment), {})
