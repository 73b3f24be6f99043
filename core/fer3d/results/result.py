"""A run's folder of results."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd
import tomli_w

from fer3d.errors import UserError
from fer3d.files import write_atomically
from fer3d.results.metrics import CAVEATS, classes_in, confusion, flags_in, summary
from fer3d.results.tables import read_table, write_table

FORMAT = 1


@dataclass(frozen=True)
class Result:
    """What a run wrote. `fer3d.load_result` opens one."""

    folder: Path

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return json.loads((self.folder / "metrics.json").read_bytes())

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each test scan in each repeat."""
        text = ("scan", "subject", "label", "predicted", "landmarks", "checksum")
        return read_table(self.folder / "predictions.csv", text).astype({"intensity": "Int64"})

    @cached_property
    def experiment(self) -> dict[str, Any]:
        """The experiment's table, with every default filled in."""
        return tomllib.loads((self.folder / "experiment.toml").read_text(encoding="utf-8"))

    @property
    def accuracy(self) -> float:
        return self.metrics["accuracy"]

    @property
    def classes(self) -> list[str]:
        return classes_in(self.predictions)

    @property
    def confusion(self) -> pd.DataFrame:
        return confusion(self.predictions)

    @property
    def variants(self) -> list["Result"]:
        """A sweep's variants. Each one's `metrics["variant"]` holds its settings."""
        return [Result(self.folder / name) for name in self.metrics.get("variants", [])]

    @property
    def flags(self) -> dict[str, bool]:
        """Whether it is `synthetic`, `leaky` and `personalised`."""
        return flags_in(self.predictions)

    @property
    def caveats(self) -> list[str]:
        """What any display of these figures must say."""
        return caveats(self.metrics)

    @classmethod
    def write(
        cls,
        folder: Path,
        predictions: pd.DataFrame,
        experiment: Mapping[str, Any],
        facts: Mapping[str, Any],
    ) -> Self:
        """`metrics.json` comes last: a folder that has it is complete."""
        metrics = {"format": FORMAT, "name": experiment["name"], **summary(predictions), **facts}
        remarks = "".join(f"# {caveat}\n" for caveat in caveats(metrics))
        folder.mkdir(parents=True, exist_ok=True)
        write_table(predictions, folder / "predictions.csv")
        write_table(confusion(predictions).reset_index(), folder / "confusion.csv")
        write_atomically(folder / "experiment.toml", remarks + tomli_w.dumps(experiment))
        write_atomically(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")
        return cls(folder)


def caveats(flags: Mapping[str, Any]) -> list[str]:
    return [text for flag, text in CAVEATS.items() if flags.get(flag)]


def load_result(folder: str | Path) -> Result:
    """Open a run's results, by their folder or by its name under `runs/`."""
    path = Path(folder) if Path(folder).exists() else Path("runs", folder)
    result = Result(path.absolute())
    try:
        if result.metrics["format"] > FORMAT:
            raise UserError(f"{folder}: written by a newer fer3d. Upgrade fer3d to open it.")
        summary(result.predictions)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{folder}: not the folder of a finished run ({error}). Give a folder that holds "
            "fer3d's metrics.json and predictions.csv."
        ) from error
    return result
