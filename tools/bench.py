"""Time fer3d beside its peers, on one thread and the same input, and check that the answers agree.

A ratio is the peer's time over ours. The exit status is 1 if a row disagrees or cannot run.
"""

import argparse
import contextlib
import importlib
import json
import os
import sys

import psutil
from benchmarks.race import Result, measure, table

from fer3d import UserError

#: The module of `benchmarks` in which each row is a function.
ROWS = {
    "cnn": "networks",
    "spd": "networks",
    "depth": "meshes",
    "curvature": "meshes",
    "read": "meshes",
    "cpd_dense": "registration",
    "cpd_landmarks": "registration",
    "pointnet": "networks",
}


def use_one_thread() -> None:
    """Libraries read these as they load. Embree has no such setting, so the process is pinned."""
    for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "IGL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):
        process.cpu_affinity(process.cpu_affinity()[-1:])


def run(name: str) -> Result:
    print(f"Timing {name}", file=sys.stderr)
    try:
        module = importlib.import_module(f"benchmarks.{ROWS[name]}")
        main, *extras = (measure(name, race) for race in getattr(module, name)())
    except ModuleNotFoundError as error:
        fault = f"it needs {error.name}. Install the peers: pip install -e '.[bench]'"
        return Result(name, faults=[fault])
    except UserError as error:
        return Result(name, faults=[str(error)])
    main.extras = extras
    main.faults += [f"{extra.work}: {fault}" for extra in extras for fault in extra.faults]
    return main


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    options = parser.parse_args(arguments)
    if strange := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {strange[0]}. Choose from {', '.join(ROWS)}")
    with contextlib.redirect_stdout(sys.stderr):
        results = [run(name) for name in options.rows or ROWS]
    print(json.dumps(results, default=vars, indent=2) if options.json else table(results))
    faults = [f"{result.name} FAILED: {fault}" for result in results for fault in result.faults]
    sys.stderr.writelines(f"{fault}\n" for fault in faults)
    return 1 if faults else 0


if __name__ == "__main__":
    use_one_thread()
    sys.exit(main(sys.argv[1:]))
