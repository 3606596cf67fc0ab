import numpy as np
from sklearn.base import clone
from sklearn.metrics import get_scorer


def refit(model, X, y, pairs, weights=None, method="predict"):
    """Each row's result from a clone that was fitted without its fold, in row order."""
    results = [None] * len(y)
    for train, test in pairs:
        options = {} if weights is None else {"sample_weight": weights[train]}
        fitted = clone(model).fit(X[train], y[train], **options)
        for row, value in zip(test, getattr(fitted, method)(X[test]), strict=True):
            results[row] = value
    return np.array(results)


def fold_scores(model, X, y, pairs, scoring="accuracy", X_test=None):
    X_test, scorer = X if X_test is None else X_test, get_scorer(scoring)
    return np.array([scorer(clone(model).fit(X[a], y[a]), X_test[b], y[b]) for a, b in pairs])
