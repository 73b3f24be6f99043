import tomllib
from pathlib import Path

import pytest

import fer3d
from fer3d.experiment.settings import parse_settings, with_settings
from fer3d.tomlfile import SHIPPED


def refusal(settings, source="deep_shallow_cov"):
    with pytest.raises(fer3d.UserError) as caught:
        fer3d.load_experiment(source, settings=settings)
    return str(caught.value)


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("experiments/*.toml")), ids=lambda p: p.stem)
def test_shipped_experiments_load_by_name_and_survive_filling_in(workspace, path):
    table = fer3d.load_experiment(path.stem).to_table()
    assert fer3d.load_experiment(table).to_table() == table


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"sed": 1}, "Did you mean 'seed'?"),
        ({"protocol.fold": 5}, "protocol.fold: unknown key 'fold'. Did you mean 'folds'?"),
        ({"protocol.folds": 1}, "protocol.folds: Input should be greater than or equal to 2"),
        ({"classifier": "SVM"}, "Did you mean 'svm'?"),
        ({"dataset": "bu3dfee"}, "Did you mean 'bu3dfe'?"),
        ({"streams.shallow.extracter": "x"}, "Did you mean 'extractor'?"),
        ({"streams.shallow.quantizer": "spdnet"}, "'spdnet' is a spd_head"),
        ({"streams.shallow.representation": "depth"}, "gives an image, but extractor"),
        ({"streams": ["shalow"]}, "Did you mean 'shallow'?"),
        ({"classifier": {"kernel": "rbf"}}, 'a table with use = "NAME"'),
        ({"seed.x": 1}, "seed is a single value"),
        ({"sweep.seed": 3}, "give a list"),
        ({"sweep.protocol.folds": [2, 1]}, "greater than or equal to 2"),
        ({"sweep.seed": list(range(1001))}, "the limit is 1,000"),
    ],
)
def test_mistakes_name_the_key_and_the_remedy(workspace, settings, expected):
    assert expected in refusal(settings)


def test_all_mistakes_are_reported_together(workspace):
    message = refusal({"classifier": "svn", "protocol.fold": 3, "preprocess.0": "aling"})
    assert all(word in message for word in ("'svm'", "'folds'", "'align'"))


def test_a_missing_link_is_suggested(workspace):
    stream = {"representation": "surface", "extractor": "patch_covariance"}
    assert "spd_head = 'log_euclidean'" in refusal({"streams.shallow": stream})


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("name = “x”".encode(), "straight quotes"),
        ('name = "x"'.encode("utf-16"), "Save it as UTF-8"),
        (b"a = " + b"[" * 5000, "nest too deeply"),
        (b"#" * 2_000_000, "larger than 1 MB"),
        (b"", "streams: this key is required"),
    ],
    ids=["curly", "utf16", "deep", "large", "empty"],
)
def test_unreadable_files_are_refused_by_name(workspace, content, expected):
    Path("mine.toml").write_bytes(content)
    message = refusal({}, "mine.toml")
    assert expected in message
    assert "mine.toml" in message


def test_a_file_saved_by_notepad_reads_the_same(workspace):
    text = (SHIPPED / "experiments" / "landmarks_svm.toml").read_text()
    Path("mine.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    expected = fer3d.load_experiment("landmarks_svm").to_table()
    assert fer3d.load_experiment("mine.toml").to_table() == expected


def test_settings_reach_into_names_and_lists():
    table = tomllib.loads('preprocess = ["a", "b"]\nprotocol = { use = "p", folds = 3 }')
    settings = parse_settings(["preprocess.b.size=2.5", "protocol.share=0.1", "protocol.use=q"])
    assert with_settings(table, settings) == {
        "preprocess": ["a", {"use": "b", "size": 2.5}],
        "protocol": {"use": "q", "share": 0.1},
    }


def test_the_workspace_registry_adds_to_the_shipped_one(workspace):
    Path("registry.toml").write_text(
        '[datasets.bu3dfe]\npath = "my data"\n[datasets.tiny]\nreader = "demo"\nsubjects = 3\n'
    )
    assert fer3d.load_experiment("landmarks_svm", dataset="tiny").dataset.subjects == 3
    assert fer3d.load_experiment("landmarks_svm", dataset="bu3dfe").dataset.path == (
        workspace / "my data"
    )
    assert fer3d.load_registry().datasets["bu3dfe"].apply_at


def test_data_outlives_a_dataset_chosen_by_a_setting(workspace):
    loaded = fer3d.load_experiment("landmarks_svm", data="~nobodys", settings={"dataset": "folder"})
    assert loaded.dataset.path == workspace / "~nobodys"
