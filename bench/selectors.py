"""The selectors' held-out errors on real data, and the times of the sparse classifier's fits."""

from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import StratifiedKFold

import fastfisher as ff

from .runner import duration, measure

RANDOM_DRAWS = 100
MOST_FOR_SEARCH = 100  # Columns. Beyond, the search for the best subset does not end soon.


def selectors(k, d):
    return {
        "`BestSubsetSelector`": ff.BestSubsetSelector(k) if d <= MOST_FOR_SEARCH else None,
        "`StepwiseSelector`": ff.StepwiseSelector(k),
        "`SparseClassifier`": ff.SparseClassifier(n_features=k),
        "`SelectKBest(ff.anova)`": SelectKBest(ff.anova, k=k),
        "`ContributionSelector(LDA())`": ff.ContributionSelector(ff.LDA(), k),
    }


def with_near_copies(X, y, n_copied, seed=0):
    """X, and two more readings of each of some columns, with noise of 0.1% of its spread."""
    rng = np.random.default_rng(seed)
    copied = np.tile(X[:, rng.permutation(X.shape[1])[:n_copied]], 2)
    return np.c_[X, copied + 1e-3 * copied.std(axis=0) * rng.standard_normal(copied.shape)], y


def error_rate(choose, X, y, folds):
    """Of LDA on the columns that choose(X, y) takes from each fold's training rows."""
    wrong = []
    for train, test in folds:
        kept = choose(X[train], y[train])
        chosen = X[:, kept]
        wrong.append(ff.LDA().fit(chosen[train], y[train]).predict(chosen[test]) != y[test])
    return f"{np.concatenate(wrong).mean():.1%}"


def chosen_by(selector, X, y):
    return clone(selector).fit(X, y).get_support()


def drawn_by(rng, k, X, y):
    return rng.choice(X.shape[1], k, replace=False)


def errors(bench):
    wdbc = ff.datasets.load_wdbc()
    load = bench.data.two_classes
    cases = {
        "WDBC, 5 of 30": (5, lambda: (wdbc.X, wdbc.y)),
        "WDBC with near copies, 5 of 90": (5, lambda: with_near_copies(wdbc.X, wdbc.y, 30)),
        "spam, 5 of 57": (5, partial(load, "spam")),
        "spam with near copies, 5 of 67": (5, lambda: with_near_copies(*load("spam"), 5)),
        "prostate, 10 of 6,033": (10, partial(load, "singh_prostate")),
        "Fashion-MNIST, 20 of 784": (20, lambda: [a[:3000] for a in load("fashion_mnist")]),
    }
    bench.header("held-out errors", *selectors(1, 1), "at random", "all columns")
    for name, (k, make) in cases.items():
        if not bench.wants(name):
            continue
        X, y = make()
        folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(X, y))
        cells = [
            "" if selector is None else error_rate(partial(chosen_by, selector), X, y, folds)
            for selector in selectors(k, X.shape[1]).values()
        ]
        at_random = partial(drawn_by, np.random.default_rng(0), k)
        cells.append(error_rate(at_random, X, y, folds * RANDOM_DRAWS))
        bench.row(name, *cells, error_rate(lambda X, y: slice(None), X, y, folds))


def log_losses(bench):
    X, y = bench.data.two_classes("singh_prostate")
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    bench.header("prostate, held out", "n_features", "errors", "log loss")
    for loss in ("logistic", "fisher"):
        for k in (None, 10):
            model = ff.SparseClassifier(loss, n_features=k)
            found = np.empty((len(y), 2))
            for train, test in folds.split(X, y):
                found[test] = model.fit(X[train], y[train]).predict_log_proba(X[test])
            wrong = np.mean(found.argmax(axis=1) != y)
            bench.row(loss, k or "by cv", f"{wrong:.1%}", f"{-found[range(len(y)), y].mean():.3f}")


def times(bench):
    """`paths` races the same paths against glmnet."""
    bench.header("work", "fastfisher")
    for name, data, call in [
        ("ten folds, prostate", "singh_prostate", ff.SparseClassifier(cv=10).fit),
        ("Fisher path, prostate", "singh_prostate", partial(ff.sparse_path, loss="fisher")),
        ("Fisher path, covtype", "covtype_100k", partial(ff.sparse_path, loss="fisher")),
    ]:
        if bench.wants(name):
            timing = measure(partial(call, *bench.data.two_classes(data)))
            bench.row(name, duration(timing.seconds))


def run(bench):
    errors(bench)
    if bench.wants("log loss"):
        log_losses(bench)
    times(bench)
