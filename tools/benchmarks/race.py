"""Timing our code beside its peers, and comparing their answers."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Peer:
    name: str
    run: Callable[[], Any]
    #: The share of the race's independent, equal pieces of work that `run` does.
    share: float = 1.0


@dataclass
class Race:
    """One piece of work. The first call of each side warms it up and gives the answer to check."""

    work: str
    ours: Callable[[], Any]
    peers: list[Peer]
    #: How far an answer, ours if there is no `reference`, lies from the second argument.
    error: Callable[[Any, Any], float]
    tolerance: float
    repeats: int
    #: The ratio to reach.
    target: float
    #: An answer that all sides are held to. A peer that misses it is left out.
    reference: Any = None
    #: What further checks measured, and those that failed.
    notes: dict[str, Any] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


@dataclass
class Result:
    """`ratio` is the fastest peer's time over ours. A race with `faults` has none."""

    name: str
    peer: str | None = None
    ratio: float | None = None
    error: float | None = None
    target: float | None = None
    tolerance: float | None = None
    work: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float | None] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    extras: list["Result"] = field(default_factory=list)


def measure(name: str, race: Race) -> Result:
    result = Result(name, target=race.target, tolerance=race.tolerance, work=race.work)
    result.notes, result.faults = race.notes, list(race.faults)
    peers = _check(race, result)
    if result.faults:
        return result
    sides = [Peer("fer3d", race.ours), *peers]
    rounds = [[_seconds(side) for side in sides] for _ in range(race.repeats)]
    for side, times in zip(sides, zip(*rounds, strict=True), strict=True):
        result.seconds[side.name] = statistics.median(times)
    result.peer = min((peer.name for peer in peers), key=result.seconds.__getitem__)
    result.ratio = result.seconds[result.peer] / result.seconds["fer3d"]
    return result


def _check(race: Race, result: Result) -> list[Peer]:
    """Record the errors and any disagreement. Gives the peers that are accurate enough."""

    def error(name: str, found: Any, expected: Any) -> float:
        value = float(race.error(found, expected))
        result.errors[name] = value if math.isfinite(value) else None
        return value if math.isfinite(value) else math.inf

    ours, peers = race.ours(), race.peers
    if race.reference is None:
        worst = max(error(peer.name, ours, peer.run()) for peer in peers)
    else:
        worst = error("fer3d", ours, race.reference)
        peers = [p for p in peers if error(p.name, p.run(), race.reference) <= race.tolerance]
    result.error = worst if math.isfinite(worst) else None
    if worst > race.tolerance:
        result.faults.append(f"the answers disagree by {worst:.3g}, over {race.tolerance:g}")
    if not peers:
        result.faults.append(f"no peer comes within {race.tolerance:g} of the reference")
    return peers


def _seconds(side: Peer) -> float:
    # Processor time, which other programs disturb less than they do the wall clock.
    start = time.process_time()
    side.run()
    return (time.process_time() - start) / side.share


def table(results: list[Result]) -> str:
    """The results in Markdown."""
    rows = [["Row", "Work", "Fastest peer", "Peer, ms", "fer3d, ms", "Ratio", "Target", "Error"]]
    rows += [_cells(race) for result in results for race in (result, *result.extras)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _cells(result: Result) -> list[str]:
    if result.peer is None or result.ratio is None or result.target is None:
        return [result.name, result.work, "", "", "", "FAILED", "", ""]
    times = [1e3 * result.seconds[side] for side in (result.peer, "fer3d")]
    return [
        result.name,
        result.work,
        result.peer,
        *(f"{ms:,.0f}" if ms >= 100 else f"{ms:.3g}" for ms in times),
        f"{result.ratio:.1f}",
        f"{result.target:g}" + (", missed" if result.ratio < result.target else ""),
        f"{result.error:.1e}",
    ]
