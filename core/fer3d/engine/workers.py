"""Running tasks in worker processes, with a progress bar."""

import os
import pickle
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import psutil

from fer3d.catalog import import_file
from fer3d.engine.progress import progress_bar
from fer3d.errors import UserError

T = TypeVar("T")

# One thread a worker: sums then run in one order, so results don't depend on the core count.
ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1"}
BYTES_A_WORKER = 1_500_000_000


@dataclass
class Work:
    """For each step: the seconds spent in it over all workers, and how often it was computed."""

    seconds: dict[str, float] = field(default_factory=dict)
    computed: Counter[str] = field(default_factory=Counter)

    @contextmanager
    def timing(self, step: str, count: int = 1) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.add(Work({step: time.perf_counter() - start}, Counter({step: count})))

    def add(self, other: "Work") -> None:
        self.computed += other.computed
        for step, seconds in other.seconds.items():
            self.seconds[step] = self.seconds.get(step, 0.0) + seconds


class Task(Generic[T]):
    """A unit of work that reads from and writes to the store, and can be run again safely."""

    def run(self, work: Work) -> T:
        raise NotImplementedError

    def fraction_done(self) -> float:
        """Asked in the driver, while the task runs elsewhere."""
        return 0.0


@cache
def _import_once(file: Path) -> None:
    import_file(file)


def _execute(plugin_files: Sequence[Path], pickled_task: bytes) -> tuple[Any, Work]:
    # A task's components can be unpickled only once their local plugin files are loaded.
    for file in plugin_files:
        _import_once(file)
    work = Work()
    return pickle.loads(pickled_task).run(work), work


def _follow_driver(driver: int) -> None:
    """Leave Ctrl-C to the driver, and end with it even if it is killed outright."""

    def watch() -> None:
        while os.getppid() == driver or (os.name == "nt" and psutil.pid_exists(driver)):
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class Workers(ExitStack):
    """A pool that starts at its first task. With `jobs=0`, tasks run in this process."""

    def __init__(self, jobs: int | None) -> None:
        super().__init__()
        if jobs is not None and jobs < 0:
            raise UserError(
                f"--jobs {jobs}: give a number of workers, or leave it out for all cores."
            )
        self.jobs = jobs
        self.plugin_files: Sequence[Path] = ()
        self.work = Work()
        self._executor: Executor | None = None
        self._width = 1

    def _start(self) -> Executor:
        from joblib import cpu_count
        from joblib.externals.loky import ProcessPoolExecutor

        affordable = max(1, psutil.virtual_memory().available // BYTES_A_WORKER)
        self._width = self.jobs or min(cpu_count(), affordable)
        executor = ProcessPoolExecutor(
            self._width, env=ONE_THREAD, initializer=_follow_driver, initargs=(os.getpid(),)
        )
        self.callback(executor.shutdown, kill_workers=True)
        return executor

    def map(self, stage: str, tasks: Sequence[Task[T]]) -> list[T]:
        """Each task's result, in the tasks' order."""
        if not tasks:
            return []
        with progress_bar(stage, len(tasks)) as advance_to:
            if self.jobs != 0:
                return self._map_on_pool(tasks, advance_to)
            results = []
            for task in tasks:
                results.append(task.run(self.work))
                advance_to(len(results))
            return results

    def _map_on_pool(
        self, tasks: Sequence[Task[T]], advance_to: Callable[[float], None]
    ) -> list[T]:
        self._executor = self._executor or self._start()
        results: dict[int, T] = {}
        running: dict[Future, int] = {}
        try:
            while len(results) < len(tasks):
                submitted = len(results) + len(running)
                for index in range(submitted, min(len(tasks), len(results) + 2 * self._width)):
                    pickled = pickle.dumps(tasks[index])
                    running[self._executor.submit(_execute, self.plugin_files, pickled)] = index
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    results[running.pop(future)], work = future.result()
                    self.work.add(work)
                advance_to(len(results) + sum(tasks[k].fraction_done() for k in running.values()))
        except BrokenExecutor as error:
            raise UserError(
                "A worker process died, perhaps for lack of memory. Finished work is kept: run "
                "again with fewer --jobs, or with --jobs 0 to see a crash in this process."
            ) from error
        return [results[index] for index in range(len(tasks))]
