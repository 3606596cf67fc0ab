"""The sparse classifiers' problem in plain NumPy, and its solution by Clarabel."""

import clarabel
import numpy as np
from scipy import sparse
from scipy.special import logsumexp


class Problem:
    """Dense X, class codes y and weights. Every class has weight."""

    def __init__(self, X, y, weights, loss, l1_ratio, standardize):
        self.X, self.loss, self.l1_ratio = X, loss, l1_ratio
        self.s = weights / weights.sum()
        self.mean = self.s @ X
        varies = np.ptp(X[weights > 0], axis=0) > 0
        self.spreads = np.where(varies, np.sqrt(self.s @ (X - self.mean) ** 2), 1.0)
        self.Z = (X - self.mean) / self.spreads * varies
        self.units = self.spreads if standardize else np.ones(X.shape[1])
        self.indicators = np.eye(y.max() + 1)[y][:, int(y.max() == 1) :]

    def objective(self, alpha, coef, intercept):
        f, z = (self.X - self.mean) @ coef.T + (intercept + coef @ self.mean), self.indicators
        if self.loss == "fisher":
            losses = ((z - f) ** 2).sum(axis=1) / 2
        elif self.loss == "squared_hinge":
            losses = (np.maximum(1 - (2 * z - 1) * f, 0) ** 2).sum(axis=1)
        elif len(coef) == 1:
            losses = np.logaddexp(0, -(2 * z - 1) * f)[:, 0]
        else:
            losses = logsumexp(f - (z * f).sum(axis=1, keepdims=True), axis=1)
        norms = np.linalg.norm(coef * self.units, axis=0)
        penalty = self.l1_ratio * norms.sum() + (1 - self.l1_ratio) / 2 * norms @ norms
        return self.s @ losses + alpha * penalty

    def violation(self, alpha, coef, intercept):
        """The largest breach of the conditions for an optimum, over alpha·l1_ratio."""
        f, z = self.X @ coef.T + intercept, self.indicators
        if self.loss == "fisher":
            slopes = f - z
        elif self.loss == "squared_hinge":
            slopes = -2 * (2 * z - 1) * np.maximum(1 - (2 * z - 1) * f, 0)
        elif len(coef) == 1:
            slopes = np.exp(-np.logaddexp(0, -f)) - z
        else:
            slopes = np.exp(f - logsumexp(f, axis=1, keepdims=True)) - z
        w, l1 = coef * self.units, alpha * self.l1_ratio
        G = (self.s * slopes.T) @ self.Z * self.spreads / self.units + (alpha - l1) * w
        norms = np.linalg.norm(w, axis=0)
        G += l1 * w / np.where(norms > 0, norms, 1)
        breaches = np.linalg.norm(G, axis=0) - l1 * (norms == 0)
        return max(breaches.max() / l1, np.abs(self.s @ slopes).max())

    def solve(self, alpha):
        """The coefficients and intercept of Clarabel's answer."""
        (n, d), K = self.Z.shape, self.indicators.shape[1]
        # The variables: each output's weights and intercept, the features' norms, and two a cell.
        size = K * (d + 1) + d + 2 * n * (K + 1)
        eye = np.eye(size)
        W, norms, cells = np.split(eye, [K * (d + 1), K * (d + 1) + d])
        W, (first, second) = W.reshape(K, d + 1, size), cells.reshape(2, n, K + 1, size)
        f = np.einsum("ij,kjv->ikv", np.c_[self.Z, np.ones(n)], W)
        factors = self.units / self.spreads
        linear = alpha * self.l1_ratio * factors @ norms
        squares = alpha * (1 - self.l1_ratio) * factors**2 @ W[:, :d].sum(axis=0)
        cones = []  # (cone, A, b) says that A @ variables + b is in the cone.
        for j in range(d):
            cones.append((clarabel.SecondOrderConeT(K + 1), [norms[j], *W[:, j]], np.zeros(K + 1)))
        for i, z in enumerate(self.indicators):
            if self.loss == "fisher":
                cones.append((clarabel.ZeroConeT(K), f[i] - first[i, :K], -z))
                squares += self.s[i] * first[i, :K].sum(axis=0)
            elif self.loss == "squared_hinge":
                margins = (2 * z - 1)[:, None] * f[i]
                cones.append((clarabel.NonnegativeConeT(K), margins + first[i, :K], -np.ones(K)))
                squares += 2 * self.s[i] * first[i, :K].sum(axis=0)
            else:
                scores = f[i] if K > 1 else np.array([0 * f[i, 0], f[i, 0]])
                loss, shares = first[i, 0], second[i, : len(scores)]
                for score, share in zip(scores - z @ f[i], shares, strict=True):
                    rows = [score - loss, 0 * loss, share]
                    cones.append((clarabel.ExponentialConeT(), rows, [0, 1, 0]))
                cones.append((clarabel.NonnegativeConeT(1), [-shares.sum(axis=0)], [1]))
                linear += self.s[i] * loss
        kinds, A, b = zip(*cones, strict=True)
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
        P, A = sparse.csc_matrix(np.diag(squares)), sparse.csc_matrix(-np.vstack(A))
        solver = clarabel.DefaultSolver(P, linear, A, np.hstack(b) * 1.0, list(kinds), settings)
        weights = W @ np.array(solver.solve().x)
        coef = weights[:, :d] / self.spreads * self.Z.any(axis=0)
        return coef, weights[:, d] - coef @ self.mean
