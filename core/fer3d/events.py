"""What the event hooks are told."""

import logging
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from fer3d.experiment.experiment import Experiment

log = logging.getLogger("fer3d")


@dataclass(frozen=True, eq=False)
class Run:
    experiment: Experiment
    folder: Path
    #: For one variant of a sweep: its settings, and the sweep's own run.
    variant: Mapping[str, Any] = field(default_factory=dict)
    sweep: "Run | None" = None


@dataclass(frozen=True, eq=False)
class Fold:
    repeat: int
    fold: int
    predictions: pd.DataFrame
    #: What the fitted steps logged, such as "classifier/loss".
    curves: Mapping[str, Sequence[float]]

    @property
    def accuracy(self) -> float:
        return float((self.predictions["label"] == self.predictions["predicted"]).mean())


def _raise_any_interrupt(error: BaseException | None, handled: BaseException | None) -> None:
    """A library that is interrupted may fail in its clean-up, and raise that error instead."""
    while isinstance(error, Exception):
        error = error.__context__
    if isinstance(error, KeyboardInterrupt | SystemExit) and error is not handled:
        raise error


def announce(event: str, **arguments: Any) -> None:
    """Call each listener in turn. One that fails costs neither the run nor the other listeners."""
    manager = arguments["run"].experiment.catalog.manager
    handled = sys.exception()
    for listener in reversed(getattr(manager.hook, f"fer3d_{event}").get_hookimpls()):
        try:
            listener.function(*(arguments[name] for name in listener.argnames))
        except Exception as error:
            _raise_any_interrupt(error, handled)
            cause = str(error).partition("\n")[0] or repr(error)
            log.warning(
                f"{listener.plugin_name} failed at '{event.replace('_', ' ')}': {cause}\n"
                f"The run does not depend on it. Its results go to {arguments['run'].folder}."
            )
