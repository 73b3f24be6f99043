"""Time a whole `fer3d run`, cold and again, beside stock torch's VGG-16 on as many images.

python tools/bench_run.py deep_shallow_cov --dataset bu3dfe --data CORPUS --set protocol.folds=5
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

BATCH, BATCHES = 16, 4


def timed_run(arguments: Sequence[str], scratch: Path) -> dict[str, Any]:
    """Wall seconds, the peak resident memory summed over its processes, and the run's metrics."""
    out = scratch / "out"
    places = {"FER3D_CACHE": f"{scratch}/cache", "MLFLOW_TRACKING_URI": f"sqlite:///{scratch}/db"}
    command = [sys.executable, "-m", "fer3d", "run", *arguments, "--out", str(out), "--overwrite"]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=os.environ | places, stdout=sys.stderr)
    while process.poll() is None:
        with suppress(psutil.Error, subprocess.TimeoutExpired):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
            process.wait(0.25)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(process.returncode)
    metrics = json.loads((out / "metrics.json").read_bytes())
    kept = {key: metrics[key] for key in ("scans", "accuracy")}
    return {"seconds": seconds, "peak_gb": peak / 1e9, **kept, "steps": metrics["seconds"]}


def stock_seconds_an_image() -> float:
    """On all cores, to the last convolution, in the quicker of torch's two memory formats."""
    import torch

    import fer3d
    from fer3d_plugins.backbones.network import load_network

    model = fer3d.load_registry().model("vgg16")
    layers = load_network("vgg16", model, (224, 224)).get_submodule("features")
    times = []
    for layout in (torch.contiguous_format, torch.channels_last):
        network = torch.nn.Sequential(*list(layers.children())[:-1]).to(memory_format=layout)
        images = torch.rand(BATCH, 3, 224, 224).to(memory_format=layout)
        with torch.inference_mode():
            network(images)
            start = time.perf_counter()
            for _ in range(BATCHES):
                network(images)
        times.append(time.perf_counter() - start)
    return min(times) / (BATCH * BATCHES)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        cold, again = (timed_run(sys.argv[1:], Path(scratch)) for _ in range(2))
    stock = stock_seconds_an_image() * cold["scans"]
    print(json.dumps({"cold": cold, "again": again, "stock_torch_seconds": stock}, indent=2))


if __name__ == "__main__":
    main()
