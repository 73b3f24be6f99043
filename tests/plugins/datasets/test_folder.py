import unicodedata

import pytest

import scanfiles as files
from fer3d import UserError
from fer3d_plugins.datasets.folder import Folder
from scanfiles import write

CLEAN = """path,subject,label,intensity,landmarks
scans/a.obj,007,happiness,2,scans/a.txt
scans/b.obj,Zoë,anger,,
scans/c.obj,Zoë,neutral,,
scans/d é.obj,Zoë,Pain,1,
"""
EXPECTED = [
    ("scans/a.obj", "007", "happiness", 2, ["a.obj", "a.txt"]),
    ("scans/b.obj", "Zoë", "anger", None, ["b.obj"]),
    ("scans/c.obj", "Zoë", "neutral", None, ["c.obj"]),
    ("scans/d é.obj", "Zoë", "Pain", 1, ["d é.obj"]),
]


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "my scans"
    for name in ("a", "b", "c", "d é"):
        write(root / "scans" / f"{name}.obj", files.obj())
    write(root / "scans" / "a.txt", "nose_tip 2\n")
    return root


def listed(path):
    records = Folder(path=path).records()
    return [(r.id, r.subject, r.label, r.intensity, [f.name for f in r.files]) for r in records]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("/", "\\").replace("\n", "\r\n;;;;\r\n\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
        "sep=,\nOur study, 2024\n\n" + CLEAN.replace("path,subject", "PATH,Subject "),
        "".join(f"{k},{line},note\n" for k, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("happiness", "Happy ").replace("anger", "ANGRY"),
        CLEAN.replace("Zoë,anger", "\u200bZOË\xa0,anger"),
        CLEAN.replace(",2,", ",2.0,").replace(",,\n", ",NA,NA\n"),
        CLEAN.replace("scans/a", "./SCANS/A"),
        CLEAN.replace("scans/b", "{root}/scans/b"),
        CLEAN.replace(",,\n", "\n") + "# second visit\n" + CLEAN.splitlines()[0],
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.replace("Pain,1,", "Pain,1,,caf?").encode().replace(b"?", b"\xe9"),
    ],
)
def test_a_manifest_as_spreadsheets_save_it(root, text):
    write(root / "manifest.csv", text.format(root=root) if isinstance(text, str) else text)
    assert listed(root) == EXPECTED


def test_the_path_is_the_manifest_its_folder_or_the_one_above(root):
    manifest = write(root / "Manifest.CSV", CLEAN)
    write(root / "scans" / "manifest.csv", "an old one")
    assert listed(manifest) == listed(root) == listed(root.parent) == EXPECTED


def test_other_labels_are_one_class_in_any_case(root):
    write(root / "manifest.csv", CLEAN.replace("anger", "pain ").replace("neutral", "Pain"))
    assert [row[2] for row in listed(root)] == ["happiness", "Pain", "Pain", "Pain"]


def test_neutral_is_a_class_unless_made_support(root):
    write(root / "manifest.csv", CLEAN)
    assert not any(record.support for record in Folder(path=root).records())
    records = Folder(path=root, neutral_class=False).records()
    assert [record.label for record in records if record.support] == ["neutral"]


def test_load(root):
    dataset = Folder(path=write(root / "list.csv", CLEAN))
    assert dataset.load(dataset.records()[0]).landmarks["nose_tip"].tolist() == [1, 0, 0]


def test_all_faults_are_listed_together(root):
    rows = ["gone.obj,1,sad", "scans/../scans/a.obj,1,sad", "scans/b.obj,,sad", "b.obj,1,sad,high"]
    write(root / "manifest.csv", CLEAN + "\n".join(rows))
    with pytest.raises(UserError) as caught:
        listed(root)
    causes = ["4 fault", "line 6: there is no file", "line 2 too", "no subject", "'high'"]
    for line, cause in zip(str(caught.value).splitlines(), causes, strict=True):
        assert cause in line


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.replace("subject", "person"), "path, subject and label"),
        (CLEAN.replace("intensity", "Label"), "two columns named label"),
        (CLEAN.splitlines()[0], "no scans"),
        (CLEAN.replace("anger", '"anger'), "left open"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_refusals(root, data, cause):
    with pytest.raises(UserError, match=rf"(?s)manifest\.csv.*{cause}"):
        listed(write(root / "manifest.csv", data))
