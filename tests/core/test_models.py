import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.special import softmax

import fer3d
from fer3d.models.training import fit_temperature

PLUGINS = ["toy_plugin.py"]


@pytest.fixture
def model(toy):
    return fer3d.train("toy.toml", settings={"augment": ["blend"]}, out="toy.fer3d", jobs=0)


def test_a_saved_model_gives_the_same_probabilities_and_passes_bad_files(model, toy_files):
    files = [toy_files / "000_fear.json", "absent.json", toy_files / "003_anger.json"]
    expected = model.predict(files)
    shutil.rmtree(".fer3d")
    predictions = fer3d.load_model("toy.fer3d", plugins=PLUGINS).predict(files)
    assert predictions == expected
    assert [prediction.label for prediction in predictions] == ["fear", None, "anger"]
    assert "absent.json" in predictions[1].error
    assert sum(predictions[0].probabilities.values()) == pytest.approx(1)
    assert predictions[0].probabilities["fear"] < 0.999
    assert model.pipeline.preparation.landmarks == "automatic"


def test_prediction_scores_as_evaluation_does(toy):
    other = {"use": "toy", "subjects": 2, "first": 50, "subject_prefix": "b"}
    scores = toy({"protocol": "cross_dataset", "test_dataset": other}).predictions.filter(
        like="score_"
    )
    model = fer3d.train("toy.toml", jobs=0)
    dataset = fer3d.load_dataset("toy", plugins=PLUGINS, subjects=2, first=50)
    scans = [dataset[k] for k, record in enumerate(dataset.records) if not record.support]
    probabilities = [list(one.probabilities.values()) for one in model.predict(scans)]
    np.testing.assert_allclose(
        probabilities, softmax(scores.to_numpy() / model.temperature, axis=1)
    )


def test_the_temperature_of_known_logits_is_recovered():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (5000, 6))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(40 * logits, labels) == pytest.approx(40, rel=0.05)


def test_a_model_neither_carries_nor_locates_code(model, workspace):
    assert b"toy_plugin" not in Path("toy.fer3d").read_bytes()
    with pytest.raises(fer3d.UserError, match="--plugin"):
        fer3d.load_model("toy.fer3d")
    with safe_open("toy.fer3d", "numpy") as file:
        header = json.loads(file.metadata()["fer3d"])
    header["pipeline"]["plugins"] = PLUGINS
    save_file(load_file("toy.fer3d"), "edited.fer3d", {"fer3d": json.dumps(header)})
    with pytest.raises(fer3d.UserError, match="unknown key 'plugins'"):
        fer3d.load_model("edited.fer3d")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda content: content[:-9], "damaged"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (lambda content: content.replace(b'temperature\\":', b'temperature\\" '), "damaged"),
        (lambda content: content.replace(b"anger", b"angst"), "checksum"),
        (lambda content: content.replace(b'format\\":1', b'format\\":9'), "Upgrade fer3d"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(model, change, expected):
    Path("toy.fer3d").write_bytes(change(Path("toy.fer3d").read_bytes()))
    with pytest.raises(fer3d.UserError, match=f"toy.fer3d: .*{expected}"):
        fer3d.load_model("toy.fer3d", plugins=PLUGINS)


def test_a_model_file_is_not_overwritten_unasked(model):
    with pytest.raises(fer3d.UserError, match="--overwrite"):
        fer3d.train("toy.toml", out="toy.fer3d", jobs=0)


def test_a_registered_model_loads_by_name(model, toy_files):
    assert fer3d.register_model("toy.fer3d", "toy") == "models:/toy/1"
    assert fer3d.register_model("toy.fer3d", "toy") == "models:/toy/2"
    scan = toy_files / "000_fear.json"
    for uri in ("models:/toy/1", "models:/toy/latest"):
        assert fer3d.load_model(uri, plugins=PLUGINS).predict(scan) == model.predict(scan)
    with pytest.raises(fer3d.UserError, match="models:/other/1"):
        fer3d.load_model("models:/other/1")


def test_an_unusable_out_is_refused_before_any_training(toy, workspace):
    with pytest.raises(OSError, match=r"toy\.toml"):
        fer3d.train("toy.toml", out="toy.toml/model", jobs=0)
    with fer3d.sole_writer(Path("model")), pytest.raises(fer3d.UserError, match="another run"):
        fer3d.train("toy.toml", out="model", jobs=0)
    assert not (workspace / ".fer3d").exists()


def test_a_model_is_refused_once_a_plugin_computes_something_else(toy):
    def edit(old, new):
        Path("toy_plugin.py").write_text(Path("toy_plugin.py").read_text().replace(old, new))

    edit("PointSet(scan.vertices)", "PointSet(scan.points())")
    demo = {"use": "demo", "subjects": 3, "intensities": [4]}
    settings = {"dataset": demo, "landmarks": "given", "preprocess": ["align"]}
    model = fer3d.train("toy.toml", settings=settings, out="toy.fer3d", jobs=0)
    edit("import json", "import json  # A remark changes no score.")
    assert fer3d.load_model("toy.fer3d", plugins=PLUGINS).classes == model.classes
    edit("PointSet(scan.points())", "PointSet(scan.points() * 1.1)")
    with pytest.raises(fer3d.UserError, match=r"toy\.fer3d: the code of .*representation cloud"):
        fer3d.load_model("toy.fer3d", plugins=PLUGINS)
