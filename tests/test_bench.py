import importlib
import json
import math
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture
def race(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "tools")
    return importlib.import_module("benchmarks.race")


@pytest.fixture
def run_row(race, monkeypatch, capsys):
    """Runs the command on a made-up row. Gives the status, the row's JSON and the messages."""
    bench = importlib.import_module("bench")

    def run(races):
        monkeypatch.setitem(sys.modules, "benchmarks.toy", SimpleNamespace(toy=races))
        monkeypatch.setitem(bench.ROWS, "toy", "toy")
        status = bench.main(["toy", "--json"])
        printed = capsys.readouterr()
        return status, *json.loads(printed.out), printed.err

    return run


@pytest.fixture
def toy(race, monkeypatch):
    """Makes a race of sides (answer, seconds, share), under a clock that only they advance."""
    spent = []
    monkeypatch.setattr(race, "time", SimpleNamespace(process_time=lambda: sum(spent)))

    def side(name, answer, seconds=1, share=1):
        return race.Peer(name, lambda: spent.append(seconds) or answer, share)

    def make(ours, reference=None, **peers):
        sides = [side(name, *peer) for name, peer in peers.items()]
        return race.Race(
            "sums", side("", ours).run, sides, lambda a, b: abs(a - b), 0.5, 3, 2, reference
        )

    return make


def test_the_ratio_is_the_fastest_peers_time_for_all_the_work(run_row, toy):
    status, row, _ = run_row(lambda: [toy(1, whole=(1.25, 6), part=(1, 2, 0.25))])
    assert status == 0
    assert [row[key] for key in ("name", "peer", "ratio", "error")] == ["toy", "whole", 6, 0.25]
    assert row["seconds"] == {"fer3d": 1, "whole": 6, "part": 8}


@pytest.mark.parametrize("wrong", [2, math.nan, math.inf])
def test_a_disagreement_fails_and_gives_no_ratio(run_row, toy, wrong):
    status, row, messages = run_row(lambda: [toy(1, right=(1,), wrong=(wrong,))])
    assert (status, row["ratio"]) == (1, None)
    assert "toy FAILED: the answers disagree" in messages


def test_a_disagreement_in_an_extra_race_fails_too(run_row, toy):
    assert run_row(lambda: [toy(1, peer=(1,)), toy(1, peer=(2,))])[0] == 1


def test_a_reference_excludes_inaccurate_peers_and_binds_us(race, toy):
    peers = {"rough": (2, 1), "exact": (1, 5)}
    assert race.measure("toy", toy(1, reference=1, **peers)).peer == "exact"
    assert "disagree" in race.measure("toy", toy(2, reference=1, **peers)).faults[0]
    assert "no peer" in race.measure("toy", toy(5, reference=5, **peers)).faults[0]


def test_a_missing_peer_is_named(run_row):
    status, row, messages = run_row(lambda: importlib.import_module("absent_peer"))
    assert (status, row["ratio"]) == (1, None)
    assert "needs absent_peer" in messages


def test_the_table_marks_failures_and_missed_targets(race, toy):
    results = [race.measure("toy", toy(1, peer=peer)) for peer in [(1, 3), (1, 1.5), (2, 3)]]
    met, missed, failed = race.table(results).splitlines()[2:]
    assert "missed" not in met
    assert "2, missed" in missed
    assert "FAILED" in failed
