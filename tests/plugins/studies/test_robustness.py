from pathlib import Path

import pytest

import fer3d

RUIN = '''
import fer3d

class Ruin(fer3d.Augmenter):
    """Makes the scans of the first subjects unusable."""

    name = "ruin"
    before_preprocessing = True
    subjects: int = 0

    def recipes(self, records, seed):
        return [self.recipe(r, ruined=int(r.subject[1:]) < self.subjects) for r in records]

    def build(self, parents, ruined):
        if ruined:
            raise fer3d.UserError("no face was found.")
        return parents[0]

@fer3d.hookimpl
def fer3d_augmenters():
    return [Ruin]
'''


def curves(levels, **options):
    return fer3d.robustness("toy.toml", levels=levels, out="out", jobs=0, **options)


def test_accuracy_falls_with_the_level_and_nothing_is_fitted_twice(toy):
    study = curves({"shake.size": [30, 0.01]})
    clean, slight, strong = study.tables["robustness"]["accuracy"]
    assert clean == slight > strong + 0.3
    assert "Given landmarks" in study.text
    assert Path("out/shake.size.pdf").read_bytes().startswith(b"%PDF")
    computed = fer3d.load_result("out/rows/shake.size-30").metrics["computed"]
    assert not {"transform centre", "classifier nearest_mean"} & computed.keys()


def test_unusable_scans_count_as_wrong(toy):
    Path("ruin.py").write_text(RUIN)
    study = curves(
        {"ruin.subjects": [3, 6]}, plugins=["ruin.py"], settings={"landmarks": "automatic"}
    )
    table = study.tables["robustness"]
    assert table["accuracy"][:2].tolist() == [1, 0.5]
    assert table["unusable"][:2].tolist() == [0, 18]
    assert "no test scan can be used" in study.tables["not_run"]["reason"].item()
    assert "Given landmarks" not in study.text
    assert "the accuracy is 50.0%" in Path("out/rows/ruin.subjects-3/report.html").read_text(
        "utf-8"
    )


def test_changed_data_is_never_mixed_with_earlier_rows(toy, toy_files):
    options = {"dataset": "toy_files", "data": toy_files}
    assert curves({"shake.size": [0]}, **options).tables["robustness"]["accuracy"][0] == 1
    anger, fear = toy_files / "000_anger.json", toy_files / "000_fear.json"
    anger.write_text(fear.read_text())
    with pytest.raises(fer3d.UserError, match="other data or settings"):
        curves({"shake.size": [0]}, **options)
    study = curves({"shake.size": [0.1]}, overwrite=True, **options)
    assert study.tables["robustness"]["accuracy"][0] == pytest.approx(17 / 18)
    assert sorted(row.name for row in Path("out/rows").iterdir()) == ["clean", "shake.size-0.1"]


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ({"noise": [1]}, "--levels noise"),
        ({"noise.sigma": "1,2"}, "list of"),
        ({"nois.sigma": [1]}, "Did you mean 'noise'"),
        ({"pose.degrees": [200]}, "less than or equal to 90"),
    ],
)
def test_bad_levels_are_refused_before_any_work(toy, levels, message):
    with pytest.raises(fer3d.UserError, match=message):
        curves(levels)
    assert not Path("out").exists()
