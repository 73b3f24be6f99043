import pickle
from pathlib import Path

import numpy as np
import pytest

import fer3d
import toy_plugin
from installing import call, register, site_folder

SCALE = """
import fer3d
import {helper} as helper

class Scale(fer3d.Transform):
    name = "{name}"
    takes, gives = (fer3d.Vector,), fer3d.Vector

    def fit(self, training):
        pass

    def transform(self, items):
        return [fer3d.Vector(item.values * helper.FACTOR) for item in items]

@fer3d.hookimpl
def fer3d_transforms():
    return [Scale]
"""
SCALED = {"streams.main.transforms": ["centre", "scale"]}


@pytest.fixture
def site(workspace):
    with site_folder(workspace / "site") as folder:
        yield folder


def install(site, package, name="scale", more=""):
    (site / package).mkdir()
    (site / package / "__init__.py").touch()
    (site / package / "factor.py").write_text("FACTOR = 2")
    (site / package / "hooks.py").write_text(
        SCALE.format(helper=f"{package}.factor", name=name) + more
    )
    register(site, package, **{package: f"{package}.hooks"})


def write_local(folder, name, factor):
    Path(folder).mkdir()
    Path(folder, "factor.py").write_text(f"FACTOR = {factor}")
    Path(folder, "scale.py").write_text(SCALE.format(helper="factor", name=name))
    return Path(folder, "scale.py")


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("import no_such_library", "ModuleNotFoundError"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit('no GPU')", "no GPU"),
        ("@fer3d.hookimpl\ndef fer3d_protocols(): return 1 / 0", "ZeroDivisionError"),
        ("@fer3d.hookimpl\ndef fer3d_protocol(): return []", "Did you mean 'fer3d_protocols'"),
        ("@fer3d.hookimpl\ndef fer3d_protocols(): return [Scale]", "not a fer3d.Protocol"),
        ("@fer3d.hookimpl\ndef fer3d_run_started(job): pass", "job"),
        ("Scale.takes = fer3d.Vector", "must declare its types"),
        ("Scale.name = 3", "must be the text"),
        ("del Scale.gives", "must define: gives"),
    ],
)
def test_a_broken_plugin_is_named_and_left_out_whole(site, more, cause):
    install(site, "bad", "bad_scale", more)
    install(site, "good")
    catalog = fer3d.Catalog()
    assert cause in catalog.broken["bad"]
    assert {"scale", "pca"} <= set(catalog.names("transform"))
    with pytest.raises(fer3d.UserError, match="Plugin bad is broken"):
        catalog.build("transform", "bad_scale")
    assert "bad\n  Broken:" in call("list", "plugins").output


def test_runs_go_on_beside_a_broken_plugin_and_a_name_taken_twice(site, toy):
    install(site, "bad", more="1 / 0")
    install(site, "first")
    install(site, "second")
    assert toy().metrics["accuracy"] == 1
    with pytest.raises(fer3d.UserError, match="taken twice") as error:
        toy(SCALED)
    listed = call("list", "scale").output
    for owner in ("Scale in first", "Scale in second"):
        assert owner in str(error.value)
        assert owner in listed


def test_two_entry_points_of_one_name_both_load(site):
    install(site, "first", "one")
    (site / "other.py").write_text(SCALE.format(helper="first.factor", name="two"))
    register(site, "other", first="other")
    assert {"one", "two"} <= set(fer3d.Catalog().names("transform"))


def test_an_installed_plugin_works_in_workers_and_keys(site, toy):
    install(site, "lab")
    first = toy(SCALED, jobs=1)
    assert first.metrics["accuracy"] == 1
    assert first.metrics["plugins"]["lab"] == "1.2"
    (site / "lab" / "unused.py").write_text("FACTOR = 5")
    assert not any(toy(SCALED).metrics["computed"].values())
    (site / "lab" / "factor.py").write_text("FACTOR = 300")
    edited = toy(SCALED, jobs=1)
    computed = {step for step, count in edited.metrics["computed"].items() if count}
    assert computed == {"transform scale", "classifier nearest_mean"}
    ratio = edited.predictions["score_anger"] / first.predictions["score_anger"]
    assert np.allclose(ratio, 150, rtol=0.01)


def test_a_model_names_its_plugins_components_and_not_their_code(site, toy):
    install(site, "lab")
    scan = toy_plugin.as_scan(toy_plugin.face(9, 1))
    [wanted] = fer3d.train("toy.toml", settings=SCALED, out="model", jobs=0).predict(scan)
    assert fer3d.load_model("model", plugins=["toy_plugin.py"]).predict(scan) == [wanted]
    saved = Path("model").read_bytes()
    assert not [word for word in (b"toy_plugin", b"lab.hooks", b"FACTOR") if word in saved]
    with pytest.raises(fer3d.UserError, match=r"(?s)'nearest_mean'.*--plugin"):
        fer3d.load_model("model")
    (site / "lab-1.2.dist-info" / "entry_points.txt").unlink()
    with pytest.raises(fer3d.UserError, match=r"(?s)unknown transform 'scale'.*Install"):
        fer3d.load_model("model", plugins=["toy_plugin.py"])


def test_loading_a_file_again_leaves_earlier_components_usable(site):
    file = write_local("a", "scale", 2)
    step = fer3d.Catalog([file]).build("transform", "scale")
    fer3d.Catalog([file])
    assert pickle.loads(pickle.dumps(step)) == step


def test_helpers_of_one_name_are_never_mixed_up(site):
    files = {factor: write_local(f"in{factor}", f"by{factor}", factor) for factor in (2, 3)}
    for factor in (2, 3, 2):
        step = fer3d.Catalog([files[factor]]).build("transform", f"by{factor}")
        assert step.transform([fer3d.Vector(np.ones(1))])[0].values == factor
    with pytest.raises(fer3d.UserError, match="each import their own factor"):
        fer3d.Catalog(files.values())


def test_a_local_file_that_failed_is_tried_again(site):
    file = write_local("a", "scale", "int(open('number').read())")
    with pytest.raises(fer3d.UserError, match=r"scale\.py can't be used: FileNotFoundError"):
        fer3d.Catalog([file])
    Path("number").write_text("4")
    assert "scale" in fer3d.Catalog([file]).names("transform")


def test_an_installed_plugin_edited_after_import_stores_nothing_stale(site, toy):
    install(site, "lab")
    fer3d.Catalog()
    (site / "lab" / "factor.py").write_text("FACTOR = 300")
    with pytest.raises(fer3d.UserError, match=r"^[^\n]*factor\.py was edited[^\n]*$"):
        toy(SCALED)
