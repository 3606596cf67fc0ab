from itertools import combinations

import clarabel
import numpy as np
from scipy import sparse


def objective(w, b, X, signs, caps, loss="hinge"):
    shortfalls = np.maximum(0, 1 - signs * (X @ w + b))
    return w @ w / 2 + caps @ shortfalls ** (1 if loss == "hinge" else 2)


def dual_objective(signed, X, signs, caps, loss="hinge"):
    """A lower bound on the optimum, for feasible αy."""
    alpha, w = signed * signs, X.T @ signed
    softened = 0 if loss == "hinge" else np.sum(alpha[caps > 0] ** 2 / (4 * caps[caps > 0]))
    return alpha.sum() - w @ w / 2 - softened


def solve(X, signs, caps, loss="hinge", intercept=True):
    """(w, b) from Clarabel's interior-point method. Infinite caps are the hard margin."""
    n, d = X.shape
    hard = np.isinf(caps).any()
    slack = sparse.identity(n) * (not hard)
    rows = signs[:, None] * np.c_[X, np.full(n, float(intercept))]
    A = -sparse.bmat([[rows, slack], [None, sparse.identity(n)]], format="csc")
    prices = np.ones(n) if hard else caps
    square, linear = (0 * prices, prices) if loss == "hinge" else (2 * prices, 0 * prices)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-12
    P = sparse.diags(np.r_[np.ones(d), not intercept, square], format="csc")
    bounds, cones = -np.r_[np.ones(n), np.zeros(n)], [clarabel.NonnegativeConeT(2 * n)]
    x = (
        clarabel.DefaultSolver(P, np.r_[np.zeros(d + 1), linear], A, bounds, cones, settings)
        .solve()
        .x
    )
    return np.array(x[:d]), x[d] * intercept


def votes(margins, n_classes):
    """Each class's wins, plus under a third for its summed margins."""
    wins, sums = np.zeros((2, len(margins), n_classes))
    for (earlier, later), margin in zip(combinations(range(n_classes), 2), margins.T, strict=True):
        wins[:, later] += margin > 0
        wins[:, earlier] += margin <= 0
        sums[:, later] += margin
        sums[:, earlier] -= margin
    return wins + sums / (3 * (np.abs(sums) + 1))
