"""Passes over the rows: the loss, each row's slopes and curvatures, and the gradient.

There is one output for two classes, and else one a class.
"""

from typing import NamedTuple

import numpy as np

from ..blocks import new_vectors
from ..jit import Array, helper, kernel
from ..linear.losses import logistic, multinomial
from ..simd import LANES, load, load_any, prefetch, splat, store, total

LOGISTIC, SQUARED_HINGE, FISHER = range(3)
_CHUNK = 64  # Rows that stay in the cache between their scores and their gradient.


class RowTerms(NamedTuple):
    """What n rows add to the loss. A pass fills in the last two."""

    loss: int
    codes: Array  # (n,)
    weights: Array  # (n,), summing to one.
    slopes: Array  # (K, n), weighted.
    curvatures: Array  # (K, n), weighted. For a softmax, the weighted probabilities.


class Compressed(NamedTuple):
    """A CSC matrix whose rows rise in each column."""

    starts: Array
    rows: Array
    values: Array


@helper
def _add_losses(terms: RowTerms, start: int, stop: int, scores: Array, sums: Array) -> None:
    """Fill in rows start:stop from their scores, (K, stop − start or more), which are spoilt.

    sums += the loss, the χ of `certificate._lower_bound`, and the K sums of slopes.
    """
    codes, weights = terms.codes[start:stop], terms.weights[start:stop]
    K, count = len(scores), stop - start
    loss = chi = 0.0
    if terms.loss == LOGISTIC and K > 1:
        unweighted, losses = np.empty(scores.shape), np.empty(count)
        multinomial(scores, codes, unweighted, losses)
        for i in range(count):
            loss += weights[i] * losses[i]
            chi -= weights[i] * unweighted[codes[i], i] / scores[codes[i], i]
        for k in range(K):
            slopes, curvatures = terms.slopes[k][start:stop], terms.curvatures[k][start:stop]
            for i in range(count):
                slopes[i] = weights[i] * unweighted[k, i]
                curvatures[i] = weights[i] * scores[k, i]
    for k in range(K):
        slopes, curvatures = terms.slopes[k][start:stop], terms.curvatures[k][start:stop]
        own, f = 1 if K == 1 else k, scores[k]
        if terms.loss == FISHER:
            for i in range(count):
                residual = f[i] - (1.0 if codes[i] == own else 0.0)
                loss += weights[i] * residual * residual / 2
                slopes[i] = weights[i] * residual
                curvatures[i] = weights[i]
        elif terms.loss == SQUARED_HINGE:
            for i in range(count):
                sign = 1.0 if codes[i] == own else -1.0
                slack = 1 - sign * f[i]
                slack = 0.0 if slack < 0 else slack
                loss += weights[i] * slack * slack
                slopes[i] = -2 * weights[i] * sign * slack
                curvatures[i] = 2 * weights[i] if slack > 0 else 0.0
        elif K == 1:
            for i in range(count):
                sign = 1.0 if codes[i] == own else -1.0
                value, wrong, curvature = logistic(sign * f[i])
                loss += weights[i] * value
                chi += weights[i] * wrong / (1 - wrong)
                slopes[i] = -weights[i] * sign * wrong
                curvatures[i] = weights[i] * curvature
        slope = 0.0
        for i in range(count):
            slope += slopes[i]
        sums[2 + k] += slope
    sums[0] += loss
    sums[1] += chi if terms.loss == LOGISTIC else loss


@helper
def _dense_scores(X: Array, index: Array, centre: Array, V: Array, k: int, out: Array) -> None:
    """out[:len(index)] = (X[index] − centre) @ V[k], and up to three more entries."""
    last, ahead = len(index) - 1, 4 + 1024 // X.shape[1]
    for i in range(0, len(index), 4):
        a, b = index[i], index[min(i + 1, last)]
        c, e = index[min(i + 2, last)], index[min(i + 3, last)]
        sa = sb = sc = se = splat(0.0)
        for j in range(0, X.shape[1], LANES):
            for row in range(4):
                prefetch(X, a + ahead + row, j)
            middle, v = load(centre, 0, j), load(V, k, j)
            sa = sa + (load_any(X, a, j) - middle) * v
            sb = sb + (load_any(X, b, j) - middle) * v
            sc = sc + (load_any(X, c, j) - middle) * v
            se = se + (load_any(X, e, j) - middle) * v
        out[i], out[i + 1], out[i + 2], out[i + 3] = total(sa), total(sb), total(sc), total(se)


@helper
def _add_gradient(X: Array, index: Array, centre: Array, slopes: Array, G: Array, k: int) -> None:
    """G[k] += slopes @ (X[index] − centre)."""
    last = len(index) - 1
    for i in range(0, len(index), 4):
        a, b = index[i], index[min(i + 1, last)]
        c, e = index[min(i + 2, last)], index[min(i + 3, last)]
        ra = splat(slopes[i])
        rb = splat(slopes[i + 1] if i + 1 <= last else 0.0)
        rc = splat(slopes[i + 2] if i + 2 <= last else 0.0)
        re = splat(slopes[i + 3] if i + 3 <= last else 0.0)
        for j in range(0, X.shape[1], LANES):
            middle = load(centre, 0, j)
            one = (load_any(X, a, j) - middle) * ra + (load_any(X, b, j) - middle) * rb
            two = (load_any(X, c, j) - middle) * rc + (load_any(X, e, j) - middle) * re
            store(G, k, j, load(G, k, j) + one + two)


@kernel
def dense_pass(
    X: Array, index: Array, start: int, scaling: Array, places: Array, W: Array, terms: RowTerms
) -> tuple[Array, Array]:
    """The sums of `_add_losses` and the gradient, over the rows from `start` on in X[index].

    The gradient, of shape (d + 1, K), is in all of X's columns and then the intercept.
    The scores are x̃[places] @ W[:-1] + W[-1], where x̃ = (x − scaling[0])·scaling[1].
    """
    m, K = len(places), W.shape[1]
    V, G = new_vectors(K, X.shape[1]), new_vectors(K, X.shape[1])
    for j in range(m):
        for k in range(K):
            V[k, places[j]] = W[j, k] * scaling[1, places[j]]
    scores, sums = np.empty((K, _CHUNK)), np.zeros(2 + K)
    for first in range(0, len(index), _CHUNK):
        chunk = index[first : first + _CHUNK]
        top, bottom = start + first, start + first + len(chunk)
        for k in range(K):
            _dense_scores(X, chunk, scaling, V, k, scores[k])
            for i in range(len(chunk)):
                scores[k, i] += W[m, k]
        _add_losses(terms, top, bottom, scores, sums)
        for k in range(K):
            _add_gradient(X, chunk, scaling, terms.slopes[k][top:bottom], G, k)
    d = X.shape[1]
    gradient = np.empty((d + 1, K))
    for k in range(K):
        for j in range(d):
            gradient[j, k] = G[k, j] * scaling[1, j]
        gradient[d, k] = sums[2 + k]
    return sums, gradient


@kernel
def dense_gradient(X: Array, index: Array, start: int, scaling: Array, slopes: Array) -> Array:
    """x̃ᵀ slopes for every column, over the rows from `start` on in X[index]. Shape (d, K)."""
    d, K = X.shape[1], len(slopes)
    G = new_vectors(K, d)
    height = len(index) if K == 1 else 8
    for first in range(0, len(index), height):
        for k in range(K):
            _add_gradient(
                X, index[first : first + height], scaling, slopes[k][start + first :], G, k
            )
    gradient = np.empty((d, K))
    for k in range(K):
        for j in range(d):
            gradient[j, k] = G[k, j] * scaling[1, j]
    return gradient


@kernel
def sparse_gradient(
    X: Compressed, scaling: Array, features: Array, slopes: Array, out: Array
) -> None:
    """out[:m] = x̃[features]ᵀ slopes, for m features."""
    for k in range(len(slopes)):
        r, slope = slopes[k], 0.0
        for i in range(len(r)):
            slope += r[i]
        for place in range(len(features)):
            j, product = features[place], 0.0
            for p in range(np.uintp(X.starts[j]), np.uintp(X.starts[j + 1])):
                product += X.values[p] * r[np.uintp(X.rows[p])]
            out[place, k] = (product - scaling[0, j] * slope) * scaling[1, j]


@kernel
def sparse_losses(
    X: Compressed, scaling: Array, features: Array, W: Array, terms: RowTerms
) -> Array:
    """The sums of `_add_losses`, for the scores x̃[features] @ W[:-1] + W[-1]."""
    K, n = terms.slopes.shape
    offsets = W[-1].copy()
    for k in range(K):
        f = terms.curvatures[k]  # Borrowed until the losses are taken.
        for i in range(n):
            f[i] = 0.0
        for place in range(len(features)):
            j = features[place]
            v = W[place, k] * scaling[1, j]
            if v != 0:
                offsets[k] -= v * scaling[0, j]
                for p in range(np.uintp(X.starts[j]), np.uintp(X.starts[j + 1])):
                    f[np.uintp(X.rows[p])] += v * X.values[p]
    scores, sums = np.empty((K, 4 * _CHUNK)), np.zeros(2 + K)
    for start in range(0, n, 4 * _CHUNK):
        stop = min(start + 4 * _CHUNK, n)
        for k in range(K):
            f = terms.curvatures[k][start:stop]
            for i in range(stop - start):
                scores[k, i] = f[i] + offsets[k]
        _add_losses(terms, start, stop, scores, sums)
    return sums
