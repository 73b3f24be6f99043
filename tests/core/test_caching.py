import json
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import fer3d
import toy_plugin
from fer3d.engine.shards import Row, Shelf
from fer3d.engine.store import Store

FITTED = {"transform centre": 3, "classifier nearest_mean": 3}


def computed(result):
    return result.metrics["computed"]


def same_predictions(one, other):
    return one.predictions.equals(other.predictions)


def test_a_second_run_computes_nothing(toy):
    first, second = toy(), toy()
    assert computed(first)["extractor flat"] == 42
    assert computed(second) == {}
    assert same_predictions(first, second)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"classifier.sign": 2}, {"classifier nearest_mean": 3}),
        ({"streams.main.extractor.points": 9}, {"extractor flat": 42, **FITTED}),
        ({"protocol.folds": 2}, dict.fromkeys(FITTED, 2)),
        ({"test_augment": "shake"}, dict.fromkeys(
            ("reading", "preprocessor shift", "representation cloud", "extractor flat"), 36)),
    ],
)  # fmt: skip
def test_a_changed_setting_recomputes_only_what_follows_it(toy, settings, expected):
    toy()
    assert computed(toy(settings)) == expected


def test_automatic_landmarks_outlive_a_change_of_preprocessing(toy):
    first = toy({"landmarks": "automatic"})
    second = toy({"landmarks": "automatic", "preprocess.shift.by": 2})
    assert computed(first)["landmarker vertices"] == 42
    assert "landmarker vertices" not in computed(second)
    assert second.metrics["landmark_sources"] == {"automatic": 36}


def test_an_edited_scan_is_recomputed_and_a_moved_dataset_is_not(toy, toy_files):
    toy(dataset="toy_files", data=toy_files)
    moved = shutil.move(toy_files, "elsewhere")
    assert computed(toy(dataset="toy_files", data=moved)) == {}
    Path(moved, "002_fear.json").write_text(json.dumps(toy_plugin.face(2, 1, take=5).tolist()))
    assert computed(toy(dataset="toy_files", data=moved))["extractor flat"] == 1


EXTRACTOR = """
import fer3d, gain

class Gained(fer3d.Extractor):
    name = "gained"
    takes, gives = (fer3d.PointSet,), fer3d.Vector

    def apply(self, cloud):
        return fer3d.Vector(gain.GAIN * cloud.points.ravel())

@fer3d.hookimpl
def fer3d_extractors():
    return [Gained]
"""


@pytest.mark.parametrize("jobs", [0, 1])
def test_an_edit_to_a_plugins_helper_is_never_served_stale(toy, jobs, monkeypatch):
    monkeypatch.delitem(sys.modules, "gain", raising=False)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("gained.py").write_text(EXTRACTOR)
    options = {"settings": {"streams.main.extractor": "gained"}, "plugins": ["gained.py"]}
    Path("gain.py").write_text("GAIN = 1")
    before = toy(jobs=jobs, **options)
    Path("gain.py").write_text("GAIN = 1000")
    after = toy(jobs=jobs, **options)
    assert computed(after) == {"extractor gained": 42, **FITTED}
    ratio = after.predictions["score_fear"] / before.predictions["score_fear"]
    np.testing.assert_allclose(ratio, 1000, rtol=0.01)


def test_code_edited_during_a_run_is_not_stored_under_the_old_key(toy):
    editing = "open('toy_plugin.py', 'a').write('# edited')"
    Path("editor.py").write_text(
        f"import fer3d\n@fer3d.hookimpl\ndef fer3d_run_started():\n    {editing}\n"
    )
    with pytest.raises(fer3d.UserError, match=r"toy_plugin\.py was edited"):
        toy(plugins=["editor.py"], jobs=1)
    assert not list(Path(".fer3d").rglob("*.h5"))


@pytest.mark.parametrize("damage", ["flip", "truncate", "empty", "delete", "index"])
def test_damaged_shards_are_computed_again(toy, damage):
    clean = toy()
    for shard in sorted(Path(".fer3d").rglob("*.h5"))[::2]:
        content = bytearray(shard.read_bytes())
        content[len(content) // 2 if damage == "flip" else -20] ^= 1
        shard.write_bytes({"truncate": content[:999], "empty": b""}.get(damage, content))
        if damage == "delete":
            shard.unlink()
    again = toy()
    assert computed(again)
    assert same_predictions(again, clean)


def test_a_shard_opens_with_h5py_and_names_its_scan_and_step(tmp_path):
    arrays = {"a": np.arange(6.0).reshape(2, 3).T, "n": np.int64(4), "none": np.zeros((0, 3))}
    shelf = Shelf(tmp_path, "extractor flat(points=69)")
    shelf.write([Row("key", "F0001_AN01", arrays)])
    [entry] = shelf.find(["key", "other"]).values()
    with h5py.File(entry.shard) as file:
        assert file.attrs["step"] == "extractor flat(points=69)"
        assert file["key"].attrs["scan"] == "F0001_AN01"
        for name, array in arrays.items():
            np.testing.assert_array_equal(file["key"][name][()], array, strict=True)
            np.testing.assert_array_equal(entry.read()[name], array, strict=True)


def test_pruning_keeps_recent_steps_and_those_of_a_running_job(toy):
    toy()
    assert fer3d.prune_cache() == 0
    with Store() as store:
        shelf = store.shelf("live", "0" * 32, "live")
        shelf.write([Row("key", "scan", {"a": np.ones(3)})])
        assert fer3d.prune_cache(days=0) > 0
        assert list(fer3d.cache_info()) == ["live"]
    fer3d.prune_cache(days=0)
    assert fer3d.cache_info() == {}
