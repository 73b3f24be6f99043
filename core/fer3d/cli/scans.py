"""`fer3d inspect` and `fer3d landmarks`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import fer3d
from fer3d.cli import options

app = typer.Typer()


@app.command()
def inspect(
    scan: options.Scan,
    landmarks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its landmark file.")
    ] = None,
    as_json: options.Json = False,
    picture: options.Picture = None,
) -> None:
    """Describe a scan file. The picture shows it with its landmarks, and in each representation."""
    from fer3d.scans import describe, stages

    stored = fer3d.read_scan(scan, landmarks, surface=False)
    facts = describe(stored)
    if picture:
        surface = stored if len(stored.triangles) else fer3d.read_scan(scan, landmarks)
        fer3d.draw(stages(surface), picture, scan.name)
    if as_json:
        print(json.dumps(facts))
        return
    low, high = facts["bounds"]
    size = " x ".join(f"{b - a:.4g}" for a, b in zip(low, high, strict=True))
    print(
        f"{scan}: {facts['vertices']:,} vertices, {facts['triangles']:,} triangles, "
        f"{facts['landmarks']} landmarks"
    )
    print(f"Size {size} and area {facts['area']:.6g}, in the file's own unit")


@app.command()
def landmarks(
    scan: options.Scan, as_json: options.Json = False, picture: options.Picture = None
) -> None:
    """Find the face in a scan, and print its landmarks in the file's own frame and unit."""
    from fer3d.errors import naming

    with naming(scan):
        found = fer3d.find_landmarks(fer3d.read_scan(scan))
    if picture:
        fer3d.draw({"automatic landmarks": found}, picture, scan.name)
    points = {name: point.tolist() for name, point in found.landmarks.items()}
    if as_json:
        print(json.dumps(points))
        return
    print("name,x,y,z")
    for name, point in points.items():
        print(",".join([name, *(f"{value:.7g}" for value in point)]))
