"""The hooks that a plugin can implement, each marked with `fer3d.hookimpl`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import pluggy

if TYPE_CHECKING:
    import fer3d

hookspec = pluggy.HookspecMarker("fer3d")
hookimpl = pluggy.HookimplMarker("fer3d")


class ComponentHooks(Protocol):
    """Each returns the plugin's component classes of one kind."""

    @hookspec
    def fer3d_datasets(self) -> Iterable[type[fer3d.Dataset]]: ...

    @hookspec
    def fer3d_landmarkers(self) -> Iterable[type[fer3d.Landmarker]]: ...

    @hookspec
    def fer3d_preprocessors(self) -> Iterable[type[fer3d.Preprocessor]]: ...

    @hookspec
    def fer3d_representations(self) -> Iterable[type[fer3d.Representation]]: ...

    @hookspec
    def fer3d_extractors(self) -> Iterable[type[fer3d.Extractor]]: ...

    @hookspec
    def fer3d_transforms(self) -> Iterable[type[fer3d.Transform]]: ...

    @hookspec
    def fer3d_spd_heads(self) -> Iterable[type[fer3d.SpdHead]]: ...

    @hookspec
    def fer3d_quantizers(self) -> Iterable[type[fer3d.Quantizer]]: ...

    @hookspec
    def fer3d_augmenters(self) -> Iterable[type[fer3d.Augmenter]]: ...

    @hookspec
    def fer3d_classifiers(self) -> Iterable[type[fer3d.Classifier]]: ...

    @hookspec
    def fer3d_protocols(self) -> Iterable[type[fer3d.Protocol]]: ...


class EventHooks(Protocol):
    """Called in the driver. A listener that fails gets a warning, and the run goes on."""

    @hookspec
    def fer3d_run_started(self, run: fer3d.Run) -> None: ...

    @hookspec
    def fer3d_fold_finished(self, run: fer3d.Run, fold: fer3d.Fold) -> None: ...

    @hookspec
    def fer3d_run_finished(self, run: fer3d.Run, result: fer3d.Result) -> None:
        """The result files are written. MLflow gets whatever listeners add to `result.folder`."""

    @hookspec
    def fer3d_run_failed(self, run: fer3d.Run, error: BaseException) -> None: ...


class ServiceHooks(Protocol):
    """The first answer other than None is used. The shipped plugins answer last."""

    @hookspec(firstresult=True)
    def fer3d_read_scan(self, path: Path, landmarks: Path | None, surface: bool) -> fer3d.Scan:
        """Read a scan file. A point cloud is given triangles only if `surface` is true."""

    @hookspec(firstresult=True)
    def fer3d_draw(self, panels: Mapping[str, fer3d.Item], path: Path | None, title: str) -> Any:
        """A matplotlib figure with a panel for each item, saved at `path` if there is one."""

    @hookspec(firstresult=True)
    def fer3d_explain(self, model: fer3d.Model, scan: fer3d.Scan, path: Path) -> Any:
        """Draw which regions of a preprocessed scan decided its label, and save it at `path`."""

    @hookspec(firstresult=True)
    def fer3d_compare(
        self, results: Sequence[fer3d.Result], paired: bool, out: Path | None, overwrite: bool
    ) -> fer3d.Study:
        """Tabulate finished runs and, if `paired`, test their differences."""

    @hookspec(firstresult=True)
    def fer3d_reproduce(self, paper: str, quick: bool, request: fer3d.StudyRequest) -> fer3d.Study:
        """Make a paper's tables and figures. Answer None for a paper that is not yours."""

    @hookspec(firstresult=True)
    def fer3d_robustness(
        self, experiment: Any, levels: Mapping[str, Any] | None, request: fer3d.StudyRequest
    ) -> fer3d.Study:
        """Run an experiment, named as for `fer3d.run`, at each level of test-time corruption."""
