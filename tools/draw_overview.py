"""Draw the README's picture and the explanation in docs/models.md, from `demo` faces."""

import tempfile
from contextlib import chdir
from pathlib import Path

import fer3d

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"


def main() -> None:
    faces = fer3d.load_dataset("demo", subjects=2, seed=3, intensities=[4])
    by_label = {record.label: number for number, record in enumerate(faces.records)}
    face, catalog = fer3d.preprocess(faces[by_label["happiness"]]), fer3d.Catalog()
    maps = {
        name.replace("_", " "): catalog.build("representation", name).apply(face)
        for name in ("depth", "curvature", "level_curves")
    }
    fer3d.draw({"a synthetic scan": face, **maps}, IMAGES / "overview.png")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        model = fer3d.train("best", settings={"dataset.subjects": 10, "landmarks": "given"})
        model.predict(faces[by_label["surprise"]], explain=".")
        (IMAGES / "explanation.png").write_bytes(Path("scan 0.png").read_bytes())


if __name__ == "__main__":
    main()
