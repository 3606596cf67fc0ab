"""The public calls by shape and by kind of input, beside scikit-learn. Each cell is a speed-up."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_selection import RFE, f_classif
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.svm import LinearSVC

import fastfisher as ff

from .data import blobs
from .runner import figure, measure, same

SHAPES = [
    *((100, d, k) for d, k in [(2, 2), (30, 2), (30, 10), (2000, 2)]),
    *((10_000, d, k) for d, k in [(2, 2), (30, 2), (30, 1000), (300, 10), (2000, 2)]),
    *((1_000_000, d, k) for d, k in [(2, 2), (30, 2), (30, 10)]),
]
KINDS = {
    "Fortran": lambda X, y: (np.asfortranarray(X), y),
    "strided": lambda X, y: (np.repeat(X, 2, axis=1)[:, ::2], y),
    "float32": lambda X, y: (X.astype(np.float32), y),
    "int32": lambda X, y: (np.round(2 * X).astype(np.int32), y),
    "pandas": lambda X, y: (pd.DataFrame(X).add_prefix("x"), pd.Series(y)),
    "polars": lambda X, y: (pl.DataFrame(X), pl.Series(y)),
    "CSR": lambda X, y: (sparse.csr_array(X * (X > 1.4)), y),
    "CSC": lambda X, y: (sparse.csc_array(X * (X > 1.4)), y),
    "strings": lambda X, y: (X, np.array(["benign", "malignant"])[y]),
    "weights": lambda X, y: (X, y, np.ones(len(y))),
}


class Case(NamedTuple):
    X: Any
    y: Any
    weights: Any = None

    @property
    def dense(self):
        """For a peer that takes no sparse matrix. The conversion is not timed."""
        return self.X.toarray() if sparse.issparse(self.X) else self.X

    @property
    def n_classes(self):
        return len(np.unique(self.y))

    @property
    def is_wide(self):
        return self.X.shape[1] * 2 > self.X.shape[0] - self.n_classes


def lda_peer(case, transforms=False):
    """The fastest solver that can do the job."""
    return LinearDiscriminantAnalysis(
        solver="svd" if case.X.shape[1] > len(case.y) else "eigen" if transforms else "lsqr"
    )


def fitting(ours, theirs, case, takes_everything=False):
    """Two fits that must answer alike, unless few rows make the defaults differ."""
    if takes_everything:
        peer = partial(theirs.fit, *case)
    else:
        peer = partial(theirs.fit, case.dense, case.y)
    rows = case.dense[:2000]
    return (
        partial(ours.fit, *case),
        peer,
        lambda a, b: case.is_wide or same(a.predict(rows), b.predict(rows), 0.9),
    )


def using(method, fit, case, rows=None):
    ours, theirs = fit[0](), fit[1]()
    calls = (
        partial(getattr(ours, method), case.X),
        partial(getattr(theirs, method), case.dense if rows is None else rows),
    )
    return *calls, lambda a, b: a.shape == b.shape and fit[2](ours, theirs)


def lda(case, transforms=False):
    return fitting(ff.LDA(), lda_peer(case, transforms), case)


def qda(case):
    if len(case.y) > 2.5 * case.n_classes * case.X.shape[1]:
        return fitting(ff.QDA(), QuadraticDiscriminantAnalysis(solver="eigen"), case)


def svm(case, loss):
    # Beyond these sizes the peer takes minutes.
    if len(case.y) * case.X.shape[1] * case.n_classes <= (4e6 if loss == "hinge" else 6e7):
        return fitting(ff.LinearSVM(loss=loss), LinearSVC(loss=loss), case, True)


def distances(case):
    if len(case.y) * case.X.shape[1] ** 2 * case.n_classes <= 2e9:
        model = ff.MahalanobisClassifier().fit(*case)
        peer = partial(
            cdist, case.dense, model.means_, "mahalanobis", VI=np.linalg.inv(model.covariance_)
        )
        return partial(model.mahalanobis, case.X), peer, lambda a, b: np.allclose(a, b**2)


def selecting(case):
    if case.n_classes == 2:
        d = case.X.shape[1]
        peer = partial(RFE(lda_peer(case), n_features_to_select=1, step=d).fit, case.dense, case.y)
        ours = partial(ff.ContributionSelector(ff.LDA(), 1).fit, *case)
        return ours, peer, lambda a, b: a.get_support().sum() == b.get_support().sum()


def evaluating(case):
    ours = partial(ff.evaluate, ff.LDA(), case.X, case.y, sample_weight=case.weights)
    peer = partial(cross_val_predict, lda_peer(case), case.dense, case.y, method="predict_proba")
    return (
        ours,
        peer,
        lambda a, b: case.is_wide or same(a.probabilities.argmax(1), b.argmax(1), 0.9),
    )


CALLS = {
    "LDA fit": lda,
    "predict": lambda c: using("predict", lda(c), c, c.X),
    "proba": lambda c: using("predict_proba", lda(c), c, c.X),
    "transform": lambda c: using("transform", lda(c, True), c),
    "QDA fit": qda,
    "QDA proba": lambda c: qda(c) and using("predict_proba", qda(c), c),
    "Fisher fit": lambda c: c.n_classes == 2 and fitting(ff.FisherDiscriminant(), lda_peer(c), c),
    "regression fit": lambda c: (
        c.n_classes == 2 and fitting(ff.RegressionClassifier(), RidgeClassifier(1e-3), c, True)
    ),
    "mahalanobis": distances,
    "SVM fit": partial(svm, loss="hinge"),
    "squared fit": partial(svm, loss="squared_hinge"),
    "anova": lambda c: (
        partial(ff.anova, c.X, c.y),
        partial(f_classif, c.X, c.y),
        lambda a, b: np.allclose(a[0], b[0], 0.05, 0.05),
    ),
    "select": selecting,
    "evaluate": evaluating,
}


def cell(bench, name, make, case):
    if not bench.wants(name) or not (calls := make(case)):
        return ""
    ours, peer, agree = calls
    mine, theirs = measure(ours, budget=0.05), measure(peer, budget=0.05)
    assert agree(mine.answer, theirs.answer), f"{name}: the answers differ"
    ratio = theirs.seconds / mine.seconds
    return f"**{ratio:.2g}**" if ratio < 2 else figure(float(f"{ratio:.2g}"))


def run(bench):
    rows = [(f"{n:,} × {d:,}, {k:,} classes", (n, d, k), lambda *data: data) for n, d, k in SHAPES]
    rows += [
        (f"{n:,} × 30, {kind}", (n, 30, 2), KINDS[kind])
        for n in (100, 10_000, 1_000_000)
        for kind in KINDS
        if n < 1_000_000 or kind in ("Fortran", "float32", "polars", "CSR")
    ]
    bench.header("input", *CALLS)
    for title, shape, convert in rows:
        if any(bench.wants(f"{title}: {call}") for call in CALLS):
            case = Case(*convert(*blobs(*shape)))
            bench.row(
                title,
                *(cell(bench, f"{title}: {call}", make, case) for call, make in CALLS.items()),
            )
