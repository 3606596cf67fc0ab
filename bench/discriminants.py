"""LDA and QDA beside scikit-learn's."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import fastfisher as ff

from .data import blobs
from .runner import close, same


def answer_alike(X, share=0.999):
    return lambda ours, theirs: same(ours.predict(X[:5000]), theirs.predict(X[:5000]), share)


def fits(bench, name, make, solvers=("svd", "lsqr", "eigen")):
    if bench.wants(name):
        X, y = make()
        bench.compare(
            name,
            lambda: ff.LDA().fit(X, y),
            {s: partial(LinearDiscriminantAnalysis(solver=s).fit, X, y) for s in solvers},
            answer_alike(X, 0.99),
            {"`X.T @ X`": lambda: X.T @ X} if len(X) > 1000 else None,
        )


def shrunk_fits(bench, name, make):
    if bench.wants(name):
        X, y = make()
        peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
        ours = ff.LDA(shrinkage="auto")
        bench.compare(
            name, lambda: ours.fit(X, y), {"lsqr": lambda: peer.fit(X, y)}, answer_alike(X, 0.98)
        )


def predictions(bench):
    X, y = blobs(1_000_000, 30)
    ours, peer = (
        ff.LDA(unbiased=False).fit(X, y),
        LinearDiscriminantAnalysis(solver="lsqr").fit(X, y),
    )
    for method, rows, name in [
        ("predict", X[:1], "one row"),
        ("predict", X, "1,000,000 × 30"),
        ("predict_proba", X, "1,000,000 × 30"),
    ]:
        peers = {"scikit-learn": partial(getattr(peer, method), rows)}
        bench.compare(f"`{method}`, {name}", partial(getattr(ours, method), rows), peers, close)


def quadratic(bench):
    X, y = blobs(200_000, 50, 5)
    peers = {
        s: partial(QuadraticDiscriminantAnalysis(solver=s).fit, X, y) for s in ("svd", "eigen")
    }
    name = "200,000 × 50, 5 classes"
    bench.compare(f"QDA fit, {name}", lambda: ff.QDA().fit(X, y), peers, answer_alike(X))
    ours, peer = ff.QDA().fit(X, y), peers["eigen"]()
    bench.compare(
        f"QDA `predict_proba`, {name}",
        lambda: ours.predict_proba(X),
        {"scikit-learn": lambda: peer.predict_proba(X)},
        lambda a, b: np.abs(a - b).max() < 1e-3,  # The divisors differ by one.
    )


def kinds_of_input(bench):
    X, y = blobs(1_000_000, 30)
    X = np.round(100 * X)
    names, words = [f"x{j}" for j in range(30)], np.array(["benign", "malignant"])[y]
    mixed = pd.DataFrame(X, columns=names).astype({"x0": int, "x7": np.float32})
    for kind, arguments in {
        "pandas frame": (pd.DataFrame(X, columns=names), pd.Series(y)),
        "pandas frame of mixed types": (mixed, y),
        "polars frame": (pl.DataFrame({name: X[:, j].copy() for j, name in enumerate(names)}), y),
        "string labels": (X, words),
        "weights": (X, y, np.ones(len(y))),
        "int64": (X.astype(np.int64), y),
        "int16": (X.astype(np.int16), y),
    }.items():
        bench.compare(
            f"LDA fit, 1,000,000 × 30, {kind}",
            partial(ff.LDA().fit, *arguments),
            {"our own on float64": lambda: ff.LDA().fit(X, y)},
            lambda a, b: close(a.coef_, b.coef_),
        )


def run(bench):
    wdbc = ff.datasets.load_wdbc()
    fits(bench, "LDA fit, 2,000,000 × 3", lambda: blobs(2_000_000, 3))
    fits(bench, "LDA fit, 1,000,000 × 30", lambda: blobs(1_000_000, 30))
    fits(bench, "LDA fit, 200,000 × 100, 10 classes", lambda: blobs(200_000, 100, 10))
    fits(bench, "LDA fit, Fashion-MNIST", lambda: bench.data.load("fashion_mnist"))
    fits(bench, "LDA fit, WDBC", lambda: (wdbc.X, wdbc.y))
    if bench.wants(name := "LDA fit, 200 × 500,000"):
        X, y = blobs(200, 500_000)
        peers = {"svd": partial(LinearDiscriminantAnalysis().fit, X, y)}
        # The peer drops the null space, so it is held to agree on most training rows only.
        bench.compare(name, partial(ff.LDA().fit, X, y), peers, answer_alike(X, 0.5))
    shrunk_fits(bench, '`shrinkage="auto"`, 1,000,000 × 30', lambda: blobs(1_000_000, 30))
    shrunk_fits(bench, '`shrinkage="auto"`, prostate', lambda: bench.data.load("singh_prostate"))
    predictions(bench)
    quadratic(bench)
    kinds_of_input(bench)
