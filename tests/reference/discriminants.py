import numpy as np
from scipy.special import log_softmax


def moments(X, y, weights=None):
    """Each class's weight, mean and scatter."""
    X, w = np.asarray(X, dtype=float), np.ones(len(y)) if weights is None else weights
    counts, means, scatters = [], [], []
    for label in np.unique(y):
        rows, own = X[y == label], w[y == label]
        mean = own @ rows / own.sum() if own.any() else np.zeros(X.shape[1])
        counts.append(own.sum())
        means.append(mean)
        scatters.append((own[:, None] * (rows - mean)).T @ (rows - mean))
    return np.array(counts), np.array(means), np.array(scatters)


def covariance(scatter, weights, n_means, unbiased=True):
    """The covariance and its degrees of freedom, for the weights of the rows behind `scatter`."""
    size = max(weights.sum(), np.count_nonzero(weights))
    return scatter * size / weights.sum() / (size - n_means * unbiased), size - n_means


def shrunk(matrix, dof, shrinkage):
    p = len(matrix)
    if shrinkage == "if_needed":
        shrinkage = "auto" if p > dof / 2 else 0
    if shrinkage == "auto":
        squares = np.sum(matrix**2 / np.outer(np.diag(matrix), np.diag(matrix)))
        oas = ((1 - 2 / p) * squares + p**2) / ((dof + 1 - 2 / p) * (squares - p)) if p > 1 else 0
        shrinkage = np.clip(oas, (p / (p + dof)) ** 2, 1)
    return (1 - shrinkage) * matrix + shrinkage * np.diag(np.diag(matrix))


def covariances(X, y, weights=None, shrinkage=0, pooling=1.0, unbiased=True):
    """One covariance a class. Pooling of 1 is LDA."""
    w = np.ones(len(y)) if weights is None else weights
    counts, _, scatters = moments(X, y, w)
    pooled, pooled_dof = covariance(scatters.sum(axis=0), w, len(counts), unbiased)
    if pooling == 1:
        return np.array([shrunk(pooled, pooled_dof, shrinkage)] * len(counts))
    own = [
        covariance(s, w[y == k], 1, unbiased) for s, k in zip(scatters, np.unique(y), strict=True)
    ]
    return np.array(
        [
            shrunk((1 - pooling) * c + pooling * pooled, pooled_dof if pooling else dof, shrinkage)
            for c, dof in own
        ]
    )


def distances(X_new, means, matrices):
    return np.column_stack(
        [
            np.sum((X_new - m) * np.linalg.solve(c, (X_new - m).T).T, axis=1)
            for m, c in zip(means, matrices, strict=True)
        ]
    )


def log_posterior(X, y, X_new, weights=None, priors=None, **options):
    counts, means, _ = moments(X, y, weights)
    matrices = covariances(X, y, weights, **options)
    logs = np.log(counts if priors is None else priors) - np.linalg.slogdet(matrices)[1] / 2
    return log_softmax(logs - distances(X_new, means, matrices) / 2, axis=1)


def wilks(X, y, columns):
    X = X[:, list(columns)]
    total = X - X.mean(axis=0)
    return np.linalg.det(moments(X, y)[2].sum(axis=0)) / np.linalg.det(total.T @ total)
