"""Cross-validation and decoding beside scikit-learn, MNE and nilearn, at their better `n_jobs`."""

from functools import partial

import numpy as np
from joblib import parallel_config
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_predict,
    permutation_test_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import fastfisher as ff

from .data import blobs, standardized
from .runner import close, same

LSQR = LinearDiscriminantAnalysis(solver="lsqr")
SHRUNK = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")


def by_jobs(bench, name, call):
    """The peer on one process and on several, whose workers `measure` starts before the clock."""

    def on(n_jobs):
        with parallel_config("loky", inner_max_num_threads=1):
            return call(n_jobs=n_jobs)

    return {f"{name}, n_jobs={n}": partial(on, n) for n in sorted({1, bench.threads})}


def alike(a, b):
    """For scores under different estimates of the shrinkage."""
    return a.shape == b.shape and abs(a.mean() - b.mean()) < 0.02


def cross_validation(bench):
    data, model = ff.datasets.load_wdbc(), ff.LDA(unbiased=False)
    X, y = data.X, data.y
    peer = partial(cross_val_predict, LSQR, X, y, cv=LeaveOneOut())
    ours = partial(ff.evaluate, model, X, y, "loo")
    bench.compare(
        "leave-one-out, WDBC",
        ours,
        by_jobs(bench, "scikit-learn", peer),
        lambda a, b: same(a.predictions, b),
    )
    peer = partial(permutation_test_score, LSQR, X, y, n_permutations=1000)
    bench.compare(
        "1,000 permutations, WDBC",
        partial(ff.permutation_test, model, X, y),
        by_jobs(bench, "scikit-learn", peer),
        lambda a, b: close(a.score, b[0]) and alike(a.null_scores, b[1]),
    )
    X, y = blobs(1_000_000, 30)
    for name, cv in (("leave-one-out", "loo"), ("10 folds", 10)):
        one_fit = {"one fit of ours": partial(model.fit, X, y)}
        bench.compare(
            f"{name}, 1,000,000 × 30", partial(ff.evaluate, model, X, y, cv), {}, yardsticks=one_fit
        )


def given_folds(bench):
    X, y = blobs(300_000, 11)
    model, pairs = ff.LDA(), list(StratifiedKFold(10).split(X, y))
    bench.compare(
        "10 folds given as pairs, 300,000 × 11",
        partial(ff.evaluate, model, X, y, pairs),
        {},
        yardsticks={"one fit of ours": partial(model.fit, X, y)},
    )
    X, y, groups = X[:100_000], y[:100_000], np.arange(100_000) // 5
    bench.compare(
        "5 folds that keep 20,000 groups together",
        partial(ff.evaluate, model, X, y, 5, groups),
        {},
        yardsticks={
            "ours with `GroupKFold`": partial(ff.evaluate, model, X, y, GroupKFold(5), groups)
        },
    )


def tuned_decoding(bench):
    from mne.decoding import SlidingEstimator, cross_val_multiscore

    if bench.wants(name := "`decode`, `LDACV` on 32 times of EEG"):
        X, y = bench.data.eeg()
        X = np.ascontiguousarray(X[:, :, ::12])
        search = GridSearchCV(LSQR, {"shrinkage": np.logspace(-4, 0, 20)})
        sliding = SlidingEstimator(search, scoring="accuracy", verbose=False)
        peers = by_jobs(bench, "MNE", partial(cross_val_multiscore, sliding, X, y, cv=5))
        ours = partial(ff.decode, ff.LDACV(), X, y)
        bench.compare(
            name, ours, dict([peers.popitem()]), lambda a, b: abs(a.mean() - b.mean()) < 0.03
        )


def decoding(bench):
    from mne import set_log_level
    from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore

    set_log_level("ERROR")
    X, y = bench.data.eeg()
    wide, referenced = (
        blobs(80, 306 * 40)[0].reshape(80, 306, 40),
        X - X.mean(axis=1, keepdims=True),
    )
    auto, quadratic = (
        ff.LDA(shrinkage="auto"),
        QuadraticDiscriminantAnalysis(solver="eigen", shrinkage="auto"),
    )
    for name, epochs, ours, theirs, across in [
        ("EEG", X, auto, SHRUNK, False),
        ("EEG, with generalisation", X, auto, SHRUNK, True),
        (
            "EEG, after `StandardScaler`",
            X,
            make_pipeline(StandardScaler(), auto),
            make_pipeline(StandardScaler(), SHRUNK),
            False,
        ),
        ("EEG, QDA", X, ff.QDA(shrinkage="auto"), quadratic, False),
        ("EEG, unshrunk and singular", referenced, ff.LDA(shrinkage=None), LSQR, False),
        ("80 trials × 306 channels × 40 times", wide, auto, SHRUNK, False),
    ]:
        wrapped = (GeneralizingEstimator if across else SlidingEstimator)(
            theirs, scoring="accuracy", verbose=False
        )
        peers = by_jobs(bench, "MNE", partial(cross_val_multiscore, wrapped, epochs, y, cv=5))
        if across:  # One process would take minutes.
            peers = dict([peers.popitem()])
        bench.compare(
            f"`decode`, {name}",
            partial(ff.decode, ours, epochs, y, generalize=across),
            peers,
            alike,
        )


def searchlight(bench):
    from nilearn.decoding.searchlight import search_light
    from sklearn.neighbors import radius_neighbors_graph

    if bench.wants(name := "`searchlight`, 20,000 centres, 200 trials"):
        X, y = blobs(200, 20_000)
        grid = np.argwhere(np.ones((25, 25, 32)))
        near = sparse.lil_matrix(radius_neighbors_graph(grid, 2, include_self=True))
        peer = partial(
            search_light,
            X,
            y,
            LSQR,
            near,
            scoring="accuracy",
            cv=StratifiedKFold(5),
            n_jobs=bench.threads,
        )
        ours = partial(ff.searchlight, ff.LDA(), X, y, near)
        bench.compare(
            name,
            ours,
            {f"nilearn, n_jobs={bench.threads}": peer},
            lambda a, b: close(a.mean(axis=0), b),
        )


def tuning(bench):
    X, y = bench.data.load("shuttle")
    X, majority = standardized(X), y == np.bincount(y).argmax()
    for name, ours, theirs, grid, labels in [
        ("`LDACV`, shuttle", ff.LDACV(), LSQR, {"shrinkage": np.logspace(-4, 0, 20)}, y),
        (
            "`LinearSVMCV`, shuttle, two classes",
            ff.LinearSVMCV(),
            LinearSVC(loss="hinge"),
            {"C": np.logspace(-4, 4, 10)},
            majority,
        ),
        (
            "`LinearSVMCV`, shuttle, squared hinge",
            ff.LinearSVMCV(loss="squared_hinge"),
            LinearSVC(),
            {"C": np.logspace(-4, 4, 10)},
            majority,
        ),
    ]:

        def search(n_jobs, theirs=theirs, grid=grid, labels=labels):
            return GridSearchCV(theirs, grid, n_jobs=n_jobs).fit(X, labels)

        bench.compare(
            name,
            partial(ours.fit, X, labels),
            by_jobs(bench, "`GridSearchCV`", search),
            lambda a, b: abs(a.scores_.mean(axis=0).max() - b.best_score_) < 0.01,
        )


def run(bench):
    for part in (
        cross_validation,
        given_folds,
        decoding,
        tuned_decoding,
        searchlight,
        tuning,
    ):
        part(bench)
