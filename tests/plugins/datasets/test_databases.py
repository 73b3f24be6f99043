import pytest

import scanfiles as files
from fer3d import EXPRESSIONS, UserError
from fer3d_plugins.datasets.bosphorus import Bosphorus
from fer3d_plugins.datasets.bu3dfe import Bu3dfe
from fer3d_plugins.datasets.folder import Folder
from scanfiles import write

BU_SCANS = [
    "NE00",
    *(f"{code}0{k}" for code in ("AN", "DI", "FE", "HA", "SA", "SU") for k in "1234"),
]
EMOTIONS = ["E_ANGER_0", "E_DISGUST_0", "E_FEAR_1", "E_HAPPY_0", "E_SADNESS_0", "E_SURPRISE_0"]


def bu3dfe(root, case=str):
    for subject in ("F0001", "M0001"):
        for scan in BU_SCANS:
            for end in ("F3D.wrl", "F3D.bnd", "F3D.bmp", "RAW.wrl", "RAW.pse"):
                write(root / case(f"{subject}/{subject}_{scan}WH_{end}"), "never read")
    return root


def bosphorus(root, case=str):
    for subject, emotions in (("bs000", EMOTIONS), ("bs001", ["E_HAPPY_0"])):
        for scan in (*emotions, "N_N_1", "N_N_2", "LFAU_12_0", "YR_R10_0"):
            for end in ("bnt", "lm3", "lm2"):
                write(root / case(f"{subject}/{subject}_{scan}.{end}"), "never read")
    return root


def facts(records):
    return [(r.id, r.subject, r.label, r.intensity, r.support, len(r.files)) for r in records]


def test_bu3dfe_has_six_classes_and_neutral_support(tmp_path):
    records = Bu3dfe(path=bu3dfe(tmp_path)).records()
    assert len(records) == 50
    assert facts(records)[0] == ("F0001_AN01WH_F3D", "F0001", "anger", 1, False, 2)
    assert tuple(r.label for r in records[:25] if r.intensity == 4) == EXPRESSIONS
    assert [r.label for r in records if r.support] == ["neutral"] * 2


def test_bu3dfe_selections(tmp_path):
    dataset = Bu3dfe(path=bu3dfe(tmp_path), intensities=[3, 4], neutral_class=True, raw=True)
    records = dataset.records()
    assert (len(records), {r.intensity for r in records}) == (26, {0, 3, 4})
    assert not any(r.support for r in records)
    assert [file.name[-7:] for file in records[0].files] == ["RAW.wrl", "RAW.pse"]


def test_bu3dfe_loads_with_and_without_landmarks(tmp_path):
    head, points = files.head()
    mesh = files.wrl(head.vertices.round(3), head.triangles[:10])
    write(tmp_path / "F0001_AN01WH_F3D.wrl", mesh)
    write(tmp_path / "F0001_AN01WH_F3D.bnd", files.bnd(points))
    write(tmp_path / "F0001_AN02WH_F3D.wrl", mesh)
    dataset = Bu3dfe(path=tmp_path)
    assert [len(dataset.load(record).landmarks) for record in dataset.records()] == [69, 0]


def test_bosphorus_selections(tmp_path):
    records = Bosphorus(path=bosphorus(tmp_path)).records()
    assert [r.label for r in records] == [*EXPRESSIONS, "neutral", "happiness", "neutral"]
    assert facts(records)[-1] == ("bs001_N_N_1", "bs001", "neutral", None, False, 2)
    six = Bosphorus(path=tmp_path, neutral_class=False, complete_subjects=True).records()
    assert [(r.subject, r.support) for r in six] == [("bs000", False)] * 6 + [("bs000", True)]


@pytest.mark.parametrize(("reader", "layout"), [(Bu3dfe, bu3dfe), (Bosphorus, bosphorus)])
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_where_and_how_a_database_lies_changes_nothing(tmp_path, reader, layout, case):
    plain = reader(path=layout(tmp_path / "plain")).records()
    top = tmp_path / "Données 3D [copy]"
    root = layout(top / "part 1", case)
    for file in list(root.glob("*/*")):
        write(file.with_name(f"._{file.name}"), "")
        write(top / "__MACOSX" / file.name, "")
    (root / "loop").symlink_to(top)
    root.chmod(0o555)
    assert facts(reader(path=top).records()) == facts(plain)


def test_every_repeated_name_is_listed(tmp_path):
    bosphorus(tmp_path)
    for name in ("bs000_E_ANGER_0.bnt", "bs001_E_HAPPY_0.lm3"):
        write(tmp_path / "old" / name, "")
    with pytest.raises(UserError, match=r"(?s)2 fault.*ANGER.*HAPPY"):
        Bosphorus(path=tmp_path).records()


@pytest.mark.parametrize(
    ("reader", "where", "absent"),
    [(Bu3dfe, "binghamton", "F0001"), (Bosphorus, "boun", "bs000"), (Folder, "", "manifest.csv")],
)
def test_a_missing_or_wrong_path_gets_a_remedy(workspace, reader, where, absent):
    with pytest.raises(UserError, match=f"--data.*registry.toml.*{where}"):
        reader().records()
    with pytest.raises(UserError, match="does not exist"):
        reader(path="absent").records()
    with pytest.raises(UserError, match=f"holds no.*{absent}"):
        reader(path=workspace).records()


@pytest.mark.parametrize("reader", [Bu3dfe, Bosphorus, Folder])
def test_no_parameter_changes_a_scans_key(reader):
    assert reader.model_fields.keys() == reader.unkeyed


def test_simulated_faces_are_declared_by_the_file_or_the_user(tmp_path):
    assert not Bu3dfe(path=bu3dfe(tmp_path)).is_synthetic()
    assert Bu3dfe(path=tmp_path, synthetic=True).is_synthetic()
    write(tmp_path / "F0001/F0001_AN01WH_F3D.wrl", "#VRML V2.0 utf8\r\n# Simulated scan\r\n")
    assert Bu3dfe(path=tmp_path).is_synthetic()
