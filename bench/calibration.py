"""Whether LDA's probabilities and the typicalities mean what they say, on held-out rows."""

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

import fastfisher as ff

from .data import DENSE

GAUSSIAN_SHAPES = [  # Rows a class, features, classes, strength of three common factors.
    (6, 4, 2, 1.0),
    (16, 10, 2, 1.0),
    (27, 25, 2, 1.0),
    (100, 30, 2, 3.0),
    (5, 40, 10, 1.0),
    (15, 1000, 2, 0.0),
    (15, 1000, 2, 0.1),
    (15, 1000, 2, 1.0),
    (50, 300, 3, 0.3),
]
TYPICAL_MODELS = {
    "LDA": ff.LDA(),
    "unshrunk": ff.LDA(shrinkage=None),
    "shrinkage 0.9": ff.LDA(shrinkage=0.9),
    "QDA": ff.QDA(),
    "QDA, pooling 0.3": ff.QDA(pooling=0.3),
}


def log_losses(X, y, n):
    """Of the probabilities, and of the same scores untempered, on the rows after the first n."""
    model = ff.LDA().fit(X[:n], y[:n])
    seen = np.isin(y[n:], model.classes_)
    new, truth = X[n:][seen], np.searchsorted(model.classes_, y[n:][seen])
    scores = model.decision_function(new)
    plain = log_softmax(np.c_[0 * scores, scores] if scores.ndim == 1 else scores, axis=1)
    own = np.arange(len(truth)), truth
    return -model.predict_log_proba(new)[own].mean(), -plain[own].mean()


def probabilities(bench):
    sizes, rng = (30, 80, 200, 500), np.random.default_rng(0)
    bench.header("median log loss, tempered / not", *(f"{n} rows" for n in sizes))

    def row(name, draw, most_rows):
        cells = [
            np.median([log_losses(*draw(n), n) for _ in range(15)], axis=0)
            for n in sizes
            if n < 0.8 * most_rows
        ]
        blanks = [""] * (len(sizes) - len(cells))
        bench.row(name, *[f"{a:.2f} / {b:.2f}" for a, b in cells], *blanks)

    for name, every in (("noise, 1,000 features", 2), ("the same, 10% positives", 10)):

        def noise(n, every=every):
            return rng.standard_normal((n + 500, 1000)), (np.arange(n + 500) % every == 0) * 1

        if bench.wants(name):
            row(name, noise, np.inf)
    for name in filter(bench.wants, [*DENSE, "a9a", "w8a"]):
        X, y = bench.data.load(name)

        def sample(n, X=X, y=y):
            rows = rng.choice(len(y), min(n + 1000, len(y)), replace=False)
            if len(set(y[rows[:n]])) < 2:
                return sample(n)
            return X[rows].toarray() if sparse.issparse(X) else X[rows], y[rows]

        row(name, sample, len(y))


def typicality(bench):
    bench.header("% of members below 0.001 / below 0.05", *TYPICAL_MODELS)
    for size, d, n_classes, strength in GAUSSIAN_SHAPES:
        name = f"{n_classes} classes of {size} × {d:,}, factors {strength:g}"
        if not bench.wants(name):
            continue
        rng, n, found = np.random.default_rng(0), size * n_classes, []
        y = np.arange(n + 300) % n_classes
        for _ in range(40 if d > 100 else 200):
            X = rng.standard_normal((len(y), d)) + y[:, None]
            X += strength * rng.standard_normal((len(y), 3)) @ rng.standard_normal((3, d))
            fits = [model.fit(X[:n], y[:n]) for model in TYPICAL_MODELS.values()]
            found.append([fit.typicality(X[n:])[np.arange(300), y[n:]] for fit in fits])
        rates = (100 * np.mean(np.less(found, level), axis=(0, 2)) for level in (0.001, 0.05))
        bench.row(name, *(f"{a:.2f} / {b:.1f}" for a, b in zip(*rates, strict=True)))


def run(bench):
    probabilities(bench)
    typicality(bench)
