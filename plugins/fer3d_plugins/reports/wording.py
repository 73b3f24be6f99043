"""Sentences that say how a result was reached."""

from fer3d import Result

_SOURCES = {
    "file": "given with the scan",
    "automatic": "found automatically",
    "file+automatic": "partly given and partly found",
}


def landmark_note(result: Result) -> str:
    sources = result.metrics["landmark_sources"]
    return ", ".join(
        _SOURCES.get(source, source) + (f" ({count:,} scans)" if len(sources) > 1 else "")
        for source, count in sources.items()
    )


def protocol_note(result: Result) -> str:
    metrics, experiment = result.metrics, result.experiment
    splits = result.predictions.groupby(["repeat", "fold"]).ngroups
    return (
        f"{experiment['dataset']['use']}, {len(result.classes)} classes; "
        f"{experiment['protocol']['use']} with {splits:,} split{'s' * (splits > 1)}, "
        f"{'not by subject' if metrics['leaky'] else 'by subject'}; tested on "
        f"{metrics['scans']:,} scans of {metrics['subjects']:,} subjects"
        + (f", with {metrics['skipped']:,} scans skipped" if metrics["skipped"] else "")
        + f"; landmarks {landmark_note(result)}."
    )
