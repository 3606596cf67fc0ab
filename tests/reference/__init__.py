"""Slow, obvious twins of the fast code, and values from R. Nothing here imports fastfisher."""

import json
from pathlib import Path

import numpy as np

VALUES = Path(__file__).parent / "values"


def values(name):
    return json.loads((VALUES / f"{name}.json").read_text())


def table(name):
    """The training rows and labels, and the test rows."""
    cells = np.loadtxt(VALUES / f"{name}.csv", dtype=str, delimiter=",", skiprows=1)
    train, X = cells[:, 0] == "true", cells[:, 1:-1].astype(float)
    return X[train], cells[train, -1], X[~train]
