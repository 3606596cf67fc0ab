"""Logistic regression at C = 1 beside its peers, each at its defaults.

Beside each time stands how far that answer's objective is above the lower bound that our fit
proves. LIBLINEAR and Snap ML penalise the intercept, which is part of their distance.
"""

from collections import defaultdict
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression

import fastfisher as ff

from .data import blobs, standardized

NEAR = 1e-3  # Of the optimum.
DENSE = ["singh_prostate", "spam", "covtype_100k", "fashion_mnist"]
DEFAULT = "scikit-learn"
MOST_FOR_HESSIAN = 1000  # Unknowns, for the peers that form it.


def planes(model):
    return np.atleast_2d(model.coef_), np.ravel(model.intercept_)


def scikit_learn(X, y, threads, **settings):
    return lambda: planes(LogisticRegression(**settings).fit(X, y))


def liblinear(X, y, threads):
    from liblinear import liblinearutil

    problem = liblinearutil.problem(y, sparse.csr_matrix(X), bias=1)  # Not timed.

    def fit():
        model = liblinearutil.train(problem, f"-s 0 -c 1 -B 1 -m {threads} -q")
        w = np.ctypeslib.as_array(model.w, (X.shape[1] + 1,)) * (2 * model.get_labels()[0] - 1)
        return w[None, :-1], w[-1:]

    return fit


def snap_ml(X, y, threads):
    import snapml

    return lambda: planes(snapml.LogisticRegression(fit_intercept=True, n_jobs=threads).fit(X, y))


def glum(X, y, threads):
    from glum import GeneralizedLinearRegressor

    settings = {"family": "binomial", "alpha": 1 / len(y), "l1_ratio": 0}
    return lambda: planes(GeneralizedLinearRegressor(**settings).fit(X, y))


def cyanure(X, y, threads):
    from cyanure import estimators

    def fit():
        model = estimators.LogisticRegression(lambda_1=1 / len(y), n_threads=threads).fit(X, y)
        return np.reshape(model.coef_, (X.shape[1], -1)).T, np.ravel(model.intercept_)

    return fit


def peers_for(X, n_classes):
    peers = {DEFAULT: scikit_learn, "cyanure": cyanure}
    is_narrow = X.shape[1] * (n_classes if n_classes > 2 else 1) <= MOST_FOR_HESSIAN
    if is_narrow:
        peers["newton-cholesky"] = partial(scikit_learn, solver="newton-cholesky")
    else:
        peers["newton-cg"] = partial(scikit_learn, solver="newton-cg")
    if n_classes == 2:
        peers |= {"LIBLINEAR": liblinear, "Snap ML": snap_ml} | (
            {"glum": glum} if is_narrow else {}
        )
    return peers


def objective(X, y, coef, intercept):
    scores = X @ coef.T + intercept
    if len(coef) == 1:
        scores = np.c_[np.zeros(len(y)), scores]
    losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    return np.square(coef).sum() / 2 + losses.sum()


def compare(bench, name, X, y, ours, peers):
    """Each peer's time over ours, and its distance from the optimum."""
    model, distances = ours(), []
    bound = float(np.squeeze(model.objective_ * (1 - model.duality_gap_)))

    def distance(answer):
        distances.append(objective(X, y, *answer) / bound - 1)
        assert distances[-1] >= -1e-9, "an answer beats our proven bound"
        return f"+{100 * max(distances[-1], 0):.2g}%"

    ratios = bench.compare(name, lambda: planes(ours()), peers, note=distance, budget=0.3)
    assert distances[-1] <= 1.001e-6, "our own answer is not within its tolerance"
    return ratios, dict(zip(ratios, distances, strict=False))


def race(bench, title, problems):
    summary = defaultdict(list)
    for name, make, prepare in problems:
        if not bench.wants(name := f"{title}: {name}"):
            continue
        X, y = make()
        X = prepare(X)
        peers = {} if bench.no_peers else peers_for(X, y.max() + 1)
        calls = {peer: make_call(X, y, bench.threads) for peer, make_call in peers.items()}
        ours = partial(ff.LogisticRegression(1.0).fit, X, y)
        ratios, distances = compare(bench, name, X, y, ours, calls)
        near = [ratio for peer, ratio in ratios.items() if distances[peer] <= NEAR]
        summary["the fastest peer within 0.1%"] += [min(near)] if near else []
        summary["scikit-learn's default"] += [ratios[DEFAULT]] if ratios else []
    for peer, ratios in summary.items():
        bench.summarize(f"{title}, against {peer}", ratios)


def two_class_problems(data):
    for name in DENSE:
        yield f"{name}, raw", partial(data.two_classes, name), np.asarray
        yield f"{name}, standardised", partial(data.two_classes, name), standardized
    for name in ("a9a", "news20"):
        yield name, partial(data.two_classes, name), sparse.csr_matrix


def multinomial_problems(data):
    def fashion():
        X, y = data.load("fashion_mnist")
        return X[:10_000] / (255 if data.folder else 1), y[:10_000]

    yield "covtype_100k, raw", partial(data.load, "covtype_100k"), np.asarray
    yield "covtype_100k, standardised", partial(data.load, "covtype_100k"), standardized
    yield "10,000 rows of fashion_mnist", fashion, np.asarray
    yield "news20", partial(data.load, "news20"), sparse.csr_matrix


def on_dask(bench):
    if not bench.wants(name := "Dask: 1,000,000 × 30 in 8 blocks, on threads"):
        return
    import dask
    import dask.array as da

    X, y = blobs(1_000_000, 30)
    lazy = da.from_array(X, (125_000, -1)).persist(), da.from_array(y, 125_000).persist()

    def dask_ml(**settings):
        from dask_ml import linear_model

        return planes(linear_model.LogisticRegression(**settings).fit(*lazy))

    peers = {"dask-ml": dask_ml, "dask-ml's L-BFGS": partial(dask_ml, solver="lbfgs")}
    with dask.config.set(scheduler="threads", num_workers=bench.threads):
        compare(bench, name, X, y, partial(ff.LogisticRegression(1.0).fit, *lazy), peers)


def run(bench):
    race(bench, "two classes", two_class_problems(bench.data))
    race(bench, "multinomial", multinomial_problems(bench.data))
    on_dask(bench)
