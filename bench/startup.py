"""Fresh processes, with Numba's cache cold and warm."""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

from .runner import duration, figure

FIT = """
import time, numpy as np
from {} import {} as Model
X, y = np.random.default_rng(0).standard_normal((200, 10)), np.arange(200) % 2
start = time.perf_counter()
Model().fit(X, y).predict(X)
print(time.perf_counter() - start)
"""


def process(cache, *arguments):
    """The wall time, and what was printed."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"NUMBA_CACHE_DIR": cache},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start, done.stdout


def run(bench):
    bench.header("work", "cold cache", "warm cache")
    for model in ("LDA", "LinearSVM"):
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (
                float(process(cache, "-c", FIT.format("fastfisher", model))[1]) for _ in range(2)
            )
            bench.row(f"first `{model}` fit and prediction", duration(cold), duration(warm))
    with tempfile.TemporaryDirectory() as cache:
        bench.row(
            "the `fastfisher` command",
            *(duration(process(cache, "-m", "fastfisher")[0]) for _ in range(2)),
        )
        scripts = (
            FIT.format("fastfisher", "LDA"),
            FIT.format("sklearn.discriminant_analysis", "LinearDiscriminantAnalysis"),
        )
        runs = [[process(cache, "-c", script)[0] for script in scripts] for _ in range(7)]
        ours, theirs = map(median, zip(*runs, strict=True))
        bench.row(
            "a process that fits LDA and predicts",
            "",
            f"{duration(ours)}, {figure(ours / theirs)} times scikit-learn's",
        )
