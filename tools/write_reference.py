"""Write docs/reference.md from the shipped components, registry and experiments."""

from collections.abc import Iterator
from pathlib import Path

from fer3d import Catalog
from fer3d.listing import Entry, Section, sections
from fer3d.registry import Registry
from fer3d.tomlfile import SHIPPED, read_toml

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
INTRODUCTION = """\
# Reference

The shipped components, datasets, models and experiments. `fer3d list` shows the same, with your
own plugins and registry entries. `python tools/write_reference.py` writes this page from the code.
"""


def shipped() -> list[Section]:
    offers = [offer for offer in Catalog().offers() if offer.plugin == "fer3d_plugins"]
    return sections(offers, Registry.model_validate(read_toml(SHIPPED / "registry.toml")))


def page() -> str:
    listed = shipped()
    contents = [
        f"| [{section.title}](#{section.title.lower().replace(' ', '-')}) "
        f"| {', '.join(f'`{entry.name}`' for entry in section.entries)} |"
        for section in listed
    ]
    blocks = [INTRODUCTION.strip(), "\n".join(["| Kind | Names |", "| --- | --- |", *contents])]
    for section in listed:
        blocks.append(f"## {section.title}")
        blocks += [block for entry in section.entries for block in _blocks(entry) if block]
    return "\n\n".join(blocks) + "\n"


def _blocks(entry: Entry) -> Iterator[str]:
    yield f"### `{entry.name}`"
    yield entry.doc
    yield "\n".join(f"- {label}: {fact}" for label, fact in entry.facts.items() if fact)
    if entry.parameters:
        rows = [("Parameter", "Default", "Accepts", "Meaning"), ("---",) * 4]
        for one in entry.parameters:
            default = one.default if one.default in ("unset", "required") else f"`{one.default}`"
            rows.append((f"`{one.name}`", default, one.accepts, one.doc))
        cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
        yield "\n".join(f"| {' | '.join(row)} |" for row in cells)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
