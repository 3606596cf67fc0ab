"""The SVM beside LinearSVC, LIBLINEAR, Snap ML and ReHLine, each at its defaults.

In the races all solve one problem, with C = 1 unless stated, and many classes one against the rest.
Beside each time stands how far that answer's objective is above the lower bound that our fit
proves. The peers penalise the intercept, which is part of their distance.
"""

from collections import defaultdict
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC, LinearSVC

import fastfisher as ff

from .data import blobs, documents, standardized
from .runner import same

DENSE = ["spam", "shuttle", "skin", "letter", "covtype_100k", "fashion_mnist"]
SPARSE = ["a9a", "w8a", "news20"]


def plane(model):
    return np.ravel(model.coef_), np.ravel(model.intercept_)[0]


def scikit_learn(X, y, C, loss, threads):
    return lambda: plane(LinearSVC(C=C, loss=loss).fit(X, y))


def liblinear(X, y, C, loss, threads):
    from liblinear import liblinearutil

    problem = liblinearutil.problem(y, sparse.csr_matrix(X), bias=1)  # Not timed.
    options = f"-s {3 if loss == 'hinge' else 1} -c {C} -B 1 -m {threads} -q"

    def fit():
        model = liblinearutil.train(problem, options)
        w = np.ctypeslib.as_array(model.w, (X.shape[1] + 1,)) * (2 * model.get_labels()[0] - 1)
        return w[:-1], w[-1]

    return fit


def snap_ml(X, y, C, loss, threads):
    from snapml import SupportVectorMachine

    settings = {"regularizer": 1 / C, "fit_intercept": True, "n_jobs": threads}
    return lambda: plane(SupportVectorMachine(loss, **settings).fit(X, y))


def rehline(X, y, C, loss, threads):
    from rehline import plq_Ridge_Classifier

    return lambda: plane(plq_Ridge_Classifier({"name": "svm"}, C=C).fit(X, y))


def dense_problems(data):
    for name in DENSE:
        yield f"{name}, raw", partial(data.two_classes, name), np.asarray
        yield f"{name}, standardised", partial(data.two_classes, name), standardized
    yield "1,000,000 × 30", partial(blobs, 1_000_000, 30), np.asarray
    yield "50,000 × 200", partial(blobs, 50_000, 200), np.asarray


def sparse_problems(data):
    for name in SPARSE:
        yield name, partial(data.two_classes, name), sparse.csr_matrix
    yield "300,000 × 50,000", partial(documents, 300_000, 50_000, 2, 50), sparse.csr_matrix


def one_hot(n, n_groups, n_levels):
    """Categories that are equally common, labelled by a noisy linear rule."""
    rng = np.random.default_rng(0)
    columns = rng.integers(n_levels, size=(n, n_groups)) + n_levels * np.arange(n_groups)
    rows = np.repeat(np.arange(n), n_groups)
    X = sparse.csr_matrix((np.ones(len(rows)), (rows, columns.ravel())))
    scores = X @ rng.standard_normal(X.shape[1]) + rng.standard_normal(n)
    return X, (scores > np.median(scores)).astype(int)


def one_hot_problems():
    for n_groups in (5, 10, 37):
        make = partial(one_hot, 20_000, n_groups, 1850 // n_groups)
        yield f"20,000 × 1,850 in {n_groups} groups", make, sparse.csr_matrix


def race(bench, title, problems, loss, peers, C=1.0):
    summary = defaultdict(list)
    for name, make, prepare in problems:
        if not bench.wants(name := f"{title}: {name}"):
            continue
        X, y = make()
        X, distances = prepare(X), []
        model = ff.LinearSVM(C, loss).fit(X, y)
        bound = model.objective_[0] * (1 - model.duality_gap_[0])

        def distance(answer, X=X, y=y, bound=bound, distances=distances):
            w, b = answer
            shortfalls = np.maximum(0, 1 - (2 * y - 1) * (X @ w + b))
            objective = w @ w / 2 + C * (shortfalls ** (1 if loss == "hinge" else 2)).sum()
            assert objective >= bound * (1 - 1e-9), "an answer beats our proven bound"
            distances.append(objective / bound - 1)
            return (
                f"+{100 * max(distances[-1], 0):.2g}%"
                if distances[-1] < 1
                else f"+{distances[-1]:,.0%}"
            )

        calls = (
            {} if bench.no_peers else {k: f(X, y, C, loss, bench.threads) for k, f in peers.items()}
        )
        ratios = bench.compare(name, lambda X=X, y=y: plane(model.fit(X, y)), calls, note=distance)  # noqa: B023
        assert distances[-1] <= 1.001e-4, "our own answer is not within its tolerance"
        if ratios:
            summary["LinearSVC"].append(ratios["LinearSVC"])
            if len(ratios) > 1:
                summary["the fastest peer"].append(min(ratios.values()))
            near = [r for r, gap in zip(ratios.values(), distances, strict=False) if gap <= 0.01]
            summary["the fastest peer within 1%"] += [min(near)] if near and len(ratios) > 2 else []
    for peer, ratios in summary.items():
        bench.summarize(f"{title}, against {peer}", ratios)


def many_classes(bench):
    for name in ("letter", "covtype_100k", "news20"):
        for loss in ("hinge", "squared_hinge"):
            if bench.wants(title := f"many classes: {name}, {loss}"):
                X, y = bench.data.load(name)
                X = X if sparse.issparse(X) else standardized(X)
                bench.compare(
                    title,
                    partial(ff.LinearSVM(1.0, loss, multi_class="ovr").fit, X, y),
                    {"LinearSVC": partial(LinearSVC(loss=loss).fit, X, y)},
                    # Where w = 0 is optimal for several classes, their scores tie.
                    lambda a, b, X=X, loss=loss: same(
                        a.predict(X), b.predict(X), 0.6 if loss == "hinge" else 0.98
                    ),
                )


def accuracy_with_many_classes(bench):
    """At the defaults: fitted on 60% of the rows, and tested on the rest."""
    libsvm = {"SVC": SVC(kernel="linear")}
    for name, peers in (("letter", libsvm), ("news20", {"LinearSVC": LinearSVC()})):
        if bench.wants(title := f"accuracy at the defaults: {name}"):
            X, y = bench.data.load(name)
            X, cut = X if sparse.issparse(X) else standardized(X), len(y) * 3 // 5
            held_out = X[cut:], y[cut:]
            bench.compare(
                title,
                partial(ff.LinearSVM().fit, X[:cut], y[:cut]),
                {peer: partial(model.fit, X[:cut], y[:cut]) for peer, model in peers.items()},
                lambda a, b, rows=held_out: a.score(*rows) > b.score(*rows) - 0.01,
                note=lambda model, rows=held_out: f"{model.score(*rows):.1%} right",
            )


def accuracy_in_small_units(bench):
    """Five folds of EEG: two windows before each stimulus, against one after it."""
    trials = bench.data.eeg()[0]  # In microvolts, at 128 Hz, with the stimulus at sample 128.
    X = np.concatenate([trials[:, :, at : at + 26].mean(axis=2) for at in (51, 90, 166)])
    y = np.repeat([0, 0, 1], len(trials))
    for unit, scale in (("volts", 1e-6), ("units as small as tesla", 1e-13)):
        for weights in (None, "balanced"):
            ours = ff.LinearSVM(class_weight=weights)
            peer = SVC(kernel="linear", class_weight=weights)
            bench.compare(
                f"accuracy at the defaults: EEG in {unit}, {weights or 'no'} class weights",
                partial(cross_val_score, ours, scale * X, y),
                {"SVC": partial(cross_val_score, peer, scale * X, y)},
                note=lambda scores: f"{scores.mean():.1%} right",
            )


def run(bench):
    two = {"LinearSVC": scikit_learn, "LIBLINEAR": liblinear}
    four = two | {"Snap ML": snap_ml, "ReHLine": rehline}
    race(bench, "dense hinge", dense_problems(bench.data), "hinge", four)
    race(bench, "sparse hinge", sparse_problems(bench.data), "hinge", two)
    every = [*dense_problems(bench.data), *sparse_problems(bench.data)]
    race(bench, "squared hinge", every, "squared_hinge", {"LinearSVC": scikit_learn})
    race(bench, "one-hot, squared hinge, C = 100", one_hot_problems(), "squared_hinge", two, 100.0)
    many_classes(bench)
    accuracy_with_many_classes(bench)
    accuracy_in_small_units(bench)
