"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

SECONDS_BETWEEN_LINES = 30
log = logging.getLogger("fer3d")


@contextmanager
def progress_bar(stage: str, total: float) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the amount done."""
    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    start = last_line = time.monotonic()
    with Progress(*columns, console=console, transient=True, disable=not live) as progress:
        bar = progress.add_task(stage, total=total)

        def advance_to(done: float) -> None:
            nonlocal last_line
            progress.update(bar, completed=done)
            if not live and done and time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                left = timedelta(seconds=round((last_line - start) * (total - done) / done))
                log.info(f"{stage}: {done / total:.0%}, about {left} left")

        yield advance_to
    log.info(f"{stage}: done in {time.monotonic() - start:.1f} s")
