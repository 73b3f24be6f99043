"""Which trials a component of each kind goes through."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fer3d.catalog import Catalog
from fer3d.components.base import Component
from fer3d.components.fitted import Classifier, Fitted
from fer3d.components.per_scan import Landmarker, PerScan, Preprocessor
from fer3d.components.sources import Augmenter, Dataset, Protocol
from fer3d.experiment.pipeline import DEFAULT_PREPROCESS
from fer3d.testing import samples
from fer3d.testing.sources import AugmenterTrial, DatasetTrial, ProtocolTrial
from fer3d.testing.steps import FittedTrial, LandmarkerTrial, PerScanTrial
from fer3d.testing.trial import Trial


def cases(component: Component, catalog: Catalog) -> Iterator[Sequence[Trial]]:
    """Each sequence is one case, in alternatives from which the component must accept one."""
    match component:
        case Dataset():
            yield [DatasetTrial(component, "")]
        case Protocol():
            ours, theirs = (samples.demo_records(catalog, n, 2, seed=n) for n in (20, 3))
            both = [*ours, *(replace(record, external=True) for record in theirs)]
            many = samples.demo_records(catalog, 100, intensities=[1, 2, 3, 4])
            yield [ProtocolTrial(component, "", records) for records in (ours, both, many)]
        case Augmenter():
            before = () if component.before_preprocessing else DEFAULT_PREPROCESS
            yield [AugmenterTrial(component, "", samples.scans(catalog, before, subjects=20))]
        case Landmarker():
            yield [LandmarkerTrial(component, "", samples.scans(catalog, ()))]
        case Preprocessor():
            yield [
                PerScanTrial(component, "", samples.scans(catalog, before))
                for before in ((), ("align",))
            ]
        case PerScan():
            for sources in samples.sources(component, catalog):
                yield [PerScanTrial(component, source.label, source) for source in sources]
        case Fitted():
            streams = (
                ("a", "b")[: component.max_streams] if isinstance(component, Classifier) else ()
            )
            for sources in samples.sources(component, catalog):
                yield [FittedTrial(component, one.label, one, streams) for one in sources]
