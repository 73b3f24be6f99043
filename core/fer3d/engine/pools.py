"""Where tasks run: local processes, or a Dask cluster. Both are `concurrent.futures` executors."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, Executor
from contextlib import ExitStack

import psutil

from fer3d.errors import UserError

# One thread a worker: sums then run in one order, so results don't depend on the core count.
ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1"}
BYTES_A_WORKER = 1_500_000_000
#: A cluster may grow during a stage, so it is kept supplied with more tasks than it has workers.
CLUSTER_WIDTH = 128
DIED = (
    "A worker process died, perhaps for lack of memory. Finished work is kept: run again with "
    "fewer --jobs, or with --jobs 0 to see a crash in this process."
)


def default_jobs() -> int:
    from joblib import cpu_count

    return max(1, min(cpu_count(), psutil.virtual_memory().available // BYTES_A_WORKER))


def _set_up_worker(driver: int) -> None:
    """Leave Ctrl-C to the driver, and end with it even if it is killed outright."""
    from joblib.externals.loky import process_executor

    # loky takes growth by 300 MB for a leak, and would replace each worker that loads a network.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize

    def watch() -> None:
        while os.getppid() == driver or (os.name == "nt" and psutil.pid_exists(driver)):
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class Pool(ExitStack):
    executor: Executor
    #: How many tasks it can work on at once.
    width: int
    #: What a task raises if its worker died.
    death: type[Exception]


class LocalPool(Pool):
    def __init__(self, jobs: int | None) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        super().__init__()
        self.width, self.death = jobs or default_jobs(), BrokenExecutor
        executor = self.executor = ProcessPoolExecutor(
            self.width, env=ONE_THREAD, initializer=_set_up_worker, initargs=(os.getpid(),)
        )
        self.callback(executor.shutdown, kill_workers=True)


class DaskPool(Pool):
    def __init__(self, address: str, jobs: int | None) -> None:
        try:
            import distributed
        except ImportError as error:
            raise UserError("--cluster needs Dask. Run: pip install 'dask[distributed]'") from error
        super().__init__()
        self.width, self.death = CLUSTER_WIDTH, distributed.KilledWorker
        cluster = address
        if address == "local":
            cluster = self.enter_context(
                distributed.LocalCluster(
                    n_workers=jobs or default_jobs(),
                    threads_per_worker=1,
                    memory_limit=0,
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                    env=ONE_THREAD,
                )
            )
        try:
            client = distributed.Client(cluster, set_as_default=False, timeout=10)
        except (OSError, ValueError) as error:
            raise UserError(
                f"--cluster {address}: no Dask scheduler answers ({error}). Give the address that "
                "`dask scheduler` prints, or `local`."
            ) from error
        self.executor = self.enter_context(client).get_executor(pure=False)
