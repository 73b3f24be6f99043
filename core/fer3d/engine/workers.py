"""Running tasks in worker processes, with a progress bar."""

import pickle
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from fer3d.catalog import Catalog
from fer3d.engine.pools import DIED, DaskPool, LocalPool, Pool
from fer3d.engine.progress import progress_bar
from fer3d.errors import UserError
from fer3d.importing import import_file

T = TypeVar("T")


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
def _import_once(file: Path, version: str) -> None:
    import_file(file)


def _execute(plugin_files: Mapping[Path, str], pickled_task: bytes) -> tuple[Any, Work]:
    # A task's components can be unpickled only once their local plugin files are loaded.
    for file, version in plugin_files.items():
        _import_once(file, version)
    work = Work()
    return pickle.loads(pickled_task).run(work), work


class Workers(ExitStack):
    """A pool that starts at its first task. With `jobs=0`, tasks run in this process."""

    def __init__(self, jobs: int | None, cluster: str | None = None) -> None:
        super().__init__()
        if jobs is not None and jobs < 0:
            raise UserError(
                f"--jobs {jobs}: give a number of workers, or leave it out for all cores."
            )
        self.jobs, self.cluster = jobs, cluster
        self._plugin_files: dict[Path, str] = {}
        self.work = Work()
        self._pool: Pool | None = None

    def begin(self, catalog: Catalog) -> None:
        """Take on a run with these plugins, and count its work afresh."""
        self._plugin_files = {file: catalog.versions[file.name] for file in catalog.files}
        self.work = Work()

    def map(self, stage: str, tasks: Sequence[Task[T]]) -> list[T]:
        """Each task's result, in the tasks' order."""
        if not tasks:
            return []
        with progress_bar(stage, len(tasks)) as advance_to:
            if self.jobs != 0 or self.cluster:
                return self._map_on_pool(tasks, advance_to)
            results = []
            for task in tasks:
                results.append(task.run(self.work))
                advance_to(len(results))
            return results

    def _map_on_pool(
        self, tasks: Sequence[Task[T]], advance_to: Callable[[float], None]
    ) -> list[T]:
        pool = self._pool = self._pool or self.enter_context(
            DaskPool(self.cluster, self.jobs) if self.cluster else LocalPool(self.jobs)
        )
        results: dict[int, T] = {}
        running: dict[Future, int] = {}
        try:
            while len(results) < len(tasks):
                submitted = len(results) + len(running)
                for index in range(submitted, min(len(tasks), len(results) + 2 * pool.width)):
                    pickled = pickle.dumps(tasks[index])
                    running[pool.executor.submit(_execute, self._plugin_files, pickled)] = index
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    results[running.pop(future)], work = future.result()
                    self.work.add(work)
                advance_to(len(results) + sum(tasks[k].fraction_done() for k in running.values()))
        except BaseException as error:
            # Stop the other tasks too. The next stage, if there is one, starts a new pool.
            self._pool = None
            pool.close()
            if isinstance(error, pool.death):
                raise UserError(DIED) from error
            raise
        return [results[index] for index in range(len(tasks))]
