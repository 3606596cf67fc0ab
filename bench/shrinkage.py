"""Held-out accuracy of `shrinkage="auto"` on small samples, beside scikit-learn's."""

import numpy as np
from scipy import sparse

import fastfisher as ff

from .data import DENSE
from .evaluation import SHRUNK


def accuracies(X, y, n, rng):
    rows = rng.permutation(len(y))[: n + 2000]
    X, y = X[rows].toarray() if sparse.issparse(X) else X[rows], y[rows]
    if len(set(y[:n])) < 2:
        return np.nan, np.nan
    return [
        100 * model.fit(X[:n], y[:n]).score(X[n:], y[n:])
        for model in (ff.LDA(shrinkage="auto"), SHRUNK)
    ]


def run(bench):
    sizes, rng, everything = (50, 100, 200, 500), np.random.default_rng(2024), []
    bench.header("ours / scikit-learn's, % right", *(f"{n} rows" for n in sizes))
    for name in [*DENSE, "a9a", "w8a"]:
        if bench.wants(name):
            X, y = bench.data.load(name)
            draws = 2 if X.shape[1] > 1000 else 10  # The peer takes 20 s a fit on the widest.
            means = [
                np.nanmean([accuracies(X, y, n, rng) for _ in range(draws)], axis=0)
                for n in sizes
                if n < 0.7 * len(y)
            ]
            everything += means
            bench.row(
                name, *[f"{a:.1f} / {b:.1f}" for a, b in means], *[""] * (len(sizes) - len(means))
            )
    bench.row(
        "*mean of all cells*", "{:.1f} / {:.1f}".format(*np.mean(everything, axis=0)), "", "", ""
    )
