"""Penalised logistic regression in plain NumPy, by Newton's method on the whole Hessian."""

import numpy as np
from scipy.special import logsumexp, softmax


def objective(X, y, weights, C, coef, intercept):
    """One row of `coef` scores the second class against a score of zero."""
    scores = X @ coef.T + intercept
    if len(coef) == 1:
        scores = np.c_[np.zeros(len(X)), scores]
    losses = logsumexp(scores - scores[np.arange(len(X)), y][:, None], axis=1)
    return np.square(coef).sum() / 2 + C * weights @ losses


def least_objective(X, y, weights, C, fit_intercept=True):
    """The objective of an actual answer, so never below the optimum."""
    if X.shape[1] > len(X):
        X = np.linalg.qr(X.T, mode="r").T
    n, d = X.shape
    K = y.max() + 1
    # Orthonormal contrasts of the classes, which keep the penalty and leave no flat direction.
    contrasts = np.linalg.svd(np.ones((1, K)))[2][1:].T if K > 2 else np.array([[0.0], [1.0]])
    Z = np.c_[X, np.ones(n)] if fit_intercept else X
    penalised = np.tile(np.arange(Z.shape[1]) < d, K - 1)

    def value(theta):
        W = (contrasts @ theta.reshape(K - 1, -1))[int(K == 2) :]
        return objective(X, y, weights, C, W[:, :d], W[:, d] if fit_intercept else 0)

    theta = np.zeros(len(penalised))
    for _ in range(200):
        P = softmax(Z @ (contrasts @ theta.reshape(K - 1, -1)).T, axis=1)
        slopes = weights[:, None] * (P - np.eye(K)[y]) @ contrasts
        gradient = C * (slopes.T @ Z).ravel() + penalised * theta
        spread = contrasts - (P @ contrasts)[:, None]
        curvatures = C * np.einsum("i,ik,ika,ikb->abi", weights, P, spread, spread)
        H = np.block([[(Z.T * c) @ Z for c in row] for row in curvatures]) + np.diag(penalised)
        scales = H.diagonal() ** -0.5
        step = -scales * np.linalg.solve(H * scales * scales[:, None], scales * gradient)
        before = value(theta)
        if -gradient @ step < 1e-13 * before:
            break
        while value(theta + step) > before:
            step /= 2
        theta += step
    return value(theta)
