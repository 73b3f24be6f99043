"""Folders of results with known predictions, made without running anything."""

from pathlib import Path

import numpy as np
import pandas as pd

import fer3d


def predictions(right, classes=fer3d.EXPRESSIONS, **columns):
    """`right` says which scans were right, with a row for each subject. Labels take turns."""
    subject, take = np.indices(np.shape(right)).reshape(2, -1)
    answers = (take + ~np.ravel(right).astype(bool)) % len(classes)
    scans = [f"s{s}_{t}" for s, t in zip(subject, take, strict=True)]
    return pd.DataFrame(
        {
            "scan": scans,
            "subject": [f"s{s}" for s in subject],
            "repeat": 0,
            "fold": subject % 2,
            "label": np.take(classes, take % len(classes)),
            "predicted": np.take(classes, answers),
            **{f"score_{name}": 1.0 * (answers == k) for k, name in enumerate(classes)},
            "intensity": 1,
            "landmarks": "file",
            "checksum": scans,
            "synthetic": False,
            "leaky": False,
            "personalised": False,
        }
    ).assign(**columns)


def result(folder, rows, experiment=None):
    facts = {"skipped": 0, "citations": []}
    return fer3d.Result.write(Path(folder).absolute(), rows, experiment or {"name": folder}, facts)
