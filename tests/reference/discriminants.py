from itertools import combinations

import numpy as np
from scipy.special import log_softmax, softmax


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


def covariance(scatter, weights, n_means, are_counts, unbiased=True):
    """The covariance and its degrees of freedom, for the weights of the rows behind `scatter`."""
    size = weights.sum() if are_counts else np.count_nonzero(weights)
    return scatter * size / weights.sum() / (size - n_means * unbiased), size - n_means


def choose_shrinkage(matrix, dof, shrinkage, ample=10):
    p = len(matrix)
    if not isinstance(shrinkage, str):
        return shrinkage
    if p == 1:
        return 0
    squares = np.sum(matrix**2 / np.outer(np.diag(matrix), np.diag(matrix)))
    oas = ((1 - 2 / p) * squares + p**2) / ((dof + 1 - 2 / p) * (squares - p))
    share = np.clip(ample * p / dof - 1, 0, 1) if shrinkage == "if_needed" else 1
    return share * np.clip(oas, (p / (p + dof)) ** 2, 1)


def shrunk(matrix, dof, shrinkage, ample=10):
    shrinkage = choose_shrinkage(matrix, dof, shrinkage, ample)
    return (1 - shrinkage) * matrix + shrinkage * np.diag(np.diag(matrix))


def covariances(X, y, weights=None, shrinkage=0, pooling=1.0, unbiased=True):
    """One covariance a class. Pooling of 1 is LDA."""
    w = np.ones(len(y)) if weights is None else weights
    counts, _, scatters = moments(X, y, w)
    whole = (w == np.round(w)).all()
    pooled, pooled_dof = covariance(scatters.sum(axis=0), w, len(counts), whole, unbiased)
    if pooling == 1:
        return np.array([shrunk(pooled, pooled_dof, shrinkage)] * len(counts))
    own = [
        covariance(s, w[y == k], 1, whole, unbiased)
        for s, k in zip(scatters, np.unique(y), strict=True)
    ]
    return np.array(
        [
            shrunk((1 - pooling) * c + pooling * pooled, pooled_dof, shrinkage)
            if pooling
            else shrunk(c, dof, shrinkage, ample=5)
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


def log_posterior(X, y, X_new, weights=None, priors=None, temperature=1, **options):
    counts, means, _ = moments(X, y, weights)
    matrices = covariances(X, y, weights, **options)
    evidence = -(np.linalg.slogdet(matrices)[1] + distances(X_new, means, matrices)) / 2
    if priors is None:
        return log_softmax(temperature * (evidence + np.log(counts)), axis=1)
    return log_softmax(temperature * evidence + np.log(priors), axis=1)


def temperature(X, y, weights=None, priors=None, shrinkage="if_needed", unbiased=True):
    """LDA's, as docs/methods.md defines it, a pair of classes at a time."""
    w = np.ones(len(y)) if weights is None else weights
    counts, means, scatters = moments(X, y, w)
    whole, p = (w == np.round(w)).all(), X.shape[1]
    sizes = counts if whole else np.bincount(y, w > 0)
    S, dof = covariance(scatters.sum(axis=0), w, len(counts), whole)
    g = choose_shrinkage(S, dof, shrinkage)
    if not isinstance(shrinkage, str) or g == 0:
        return 1
    inverse, stretch = np.linalg.inv(shrunk(S, dof, g)), 1 if unbiased else sizes.sum() / dof
    dimension = np.trace(S @ inverse)
    kappa = 1 / (1 - (1 - g) * dimension / dof)
    by_variances = 1 / max(1 - 2 * g * kappa * dimension / (p * dof), 0.1)
    overfit = stretch * dimension * kappa * by_variances / sizes
    shares, terms = counts if priors is None else np.asarray(priors), []
    for j, k in combinations(range(len(counts)), 2):
        gap, odds = means[k] - means[j], np.log(shares[k] / shares[j])
        coef, fixed = stretch * inverse @ gap, 0 if priors is None else odds
        distance = max(coef @ gap - overfit[j] - overfit[k], 0)
        variance = kappa**2 * by_variances * coef @ S @ coef
        effect = distance**2 / variance
        rho = 6 / (6 + effect)
        mean = (overfit[j] - overfit[k]) / 2 + odds - fixed - odds * distance / (6 + effect)
        log_weight = np.log(shares[j] * shares[k] * rho) / 2 - effect / 8 - odds**2 * rho / 12
        product = distance * rho + mean * (odds * rho - fixed)
        terms.append([log_weight, product, variance * rho + mean**2])
    log_weights, products, squares = np.transpose(terms)
    products, squares = softmax(log_weights) @ products, softmax(log_weights) @ squares
    best = min(max(products / squares, 0.05 / np.sqrt(squares)), 1)
    return 1 - (1 - best) * (np.clip(10 * p / dof - 1, 0, 1) if shrinkage == "if_needed" else 1)


def wilks(X, y, columns):
    X = X[:, list(columns)]
    total = X - X.mean(axis=0)
    return np.linalg.det(moments(X, y)[2].sum(axis=0)) / np.linalg.det(total.T @ total)
