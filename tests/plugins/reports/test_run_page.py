import html
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import fer3d
from fer3d_plugins.reports.exhibits import Bars, Confusion, Curves
from fer3d_plugins.reports.pdf import as_pdf

HOSTILE = '<img src=x onerror="alert(1)">&$\\frac$\x07'


def page(result):
    return (result.folder / "report.html").read_text(encoding="utf-8")


def words(result):
    markup = re.sub(r"(?s)<style>.*</style>", "", page(result))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def test_the_page_holds_the_runs_figures_and_asks_for_nothing_else(toy):
    result = toy({"test_augment": {"use": "shake", "size": 4}})
    text, rows = words(result), result.predictions
    right = rows["label"] == rows["predicted"]
    low, high = (100 * end for end in result.metrics["ci95"])
    assert 0.4 < result.accuracy < 1
    assert f"Accuracy {100 * result.accuracy:.1f} % 95% interval {low:.1f} to {high:.1f}%" in text
    assert f"fear {right[rows['label'] == 'fear'].mean():.1%}" in text
    assert f"Level 2 {right[rows['intensity'] == 2].mean():.1%}" in text
    assert f"s3 6 {100 * right[rows['subject'] == 's3'].mean():.1f}" in text
    counts = result.confusion.loc["fear"]
    assert "fear " + " ".join(f"{100 * n / 12:.0f} {n}" for n in counts) in text
    for part in ("Synthetic faces", "Altered test scans", "classifier nearest_mean"):
        assert part in text
    assert not re.search(r"<script|<img|url\(|@import|https?:", page(result))
    assert (result.folder / "confusion.svg").is_file()


def test_leaks_and_skipped_scans_come_before_the_details(toy, toy_files):
    (toy_files / "002_fear.json").write_text("junk")
    settings = {"skip_faulty": True, "protocol": "sample_split"}
    result = toy(settings, dataset="toy_files", data=toy_files)
    text = words(result)
    order = [text.index(part) for part in ("Leaky protocol", "Accuracy", "002_fear", "Confusion")]
    assert order == sorted(order)
    assert "By intensity" not in text
    assert "Leaky protocol" in (result.folder / "confusion.svg").read_text(encoding="utf-8")


def test_a_sweep_shows_its_curve_and_choices(toy):
    result = toy({"sweep": {"classifier.sign": [-1, 1]}})
    text = words(result)
    assert "Accuracy against classifier.sign" in text
    assert re.search(r"000 -1 0\.0 [\d.]+ to [\d.]+ 0 001 1 100\.0 [\d.]+ to [\d.]+ 3", text)
    assert "One variant of a sweep: classifier.sign = 1." in words(result.variants[1])


def test_faces_are_shown_on_request(toy):
    settings = {"dataset.subjects": 3, "dataset.intensities": [4], "show_faces": True}
    settings |= {"protocol.folds": 3, "classifier.c": 1}
    result = fer3d.run("landmarks_svm", settings=settings, jobs=0)
    assert page(result).count("data:image/png;base64,") >= 6
    assert "LIBSVM" in words(result)


@pytest.fixture
def hostile(toy):
    relabel = {f"s{subject}_fear{take}": HOSTILE for subject in range(6) for take in (0, 1)}
    return toy({"name": HOSTILE + "w" * 80, "dataset.relabel": relabel})


def test_labels_stay_text_in_the_page_and_the_picture(hostile):
    assert "<img" not in page(hostile)
    assert HOSTILE[:-1] in words(hostile)
    assert HOSTILE[:-1] in "".join(
        ElementTree.parse(hostile.folder / "confusion.svg").getroot().itertext()
    )


def test_labels_are_not_read_as_mathematics_in_figures():
    name = r"$\broken{$"
    data = pd.DataFrame(
        {"name": [name, "_b"], "x": 1, "accuracy": 1.0, "ci95_low": 1.0, "ci95_high": 1.0}
    )
    fields = {"name": "figure", "title": name}
    for exhibit in (
        Bars(data=data, **fields),
        Curves(data=data, x_label=name, **fields),
        Confusion.of(pd.DataFrame([[1, 0], [0, 0]], data["name"], data["name"]), **fields),
    ):
        assert as_pdf(exhibit, [name]).startswith(b"%PDF")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_browser_fits_the_page_to_a_phone_and_to_a_desktop(hostile):
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{html.escape(page(hostile))}"></iframe>'
        for width in (360, 1200)
    )
    script = """onload = () => document.body.textContent = [...document.querySelectorAll("iframe")]
        .map(frame => frame.contentDocument.documentElement)
        .map(root => `overflow ${root.scrollWidth - root.clientWidth}`).join()"""
    Path("frames.html").write_text(
        f"<meta charset=utf-8><script>{script}</script>{frames}", "utf-8"
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync user-data-dir=profile dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        "chromium",
        *(f"--{f}" for f in flags.split()),
        Path("frames.html").absolute().as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "overflow 0,overflow 0" in shown
