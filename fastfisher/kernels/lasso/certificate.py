"""The penalty, and a lower bound on the optimum from one pass's sums."""

from typing import NamedTuple

import numpy as np

from ..jit import Array, helper, kernel
from .passes import FISHER, LOGISTIC


class Iterate(NamedTuple):
    """Weights on the m features of the working set, and what a pass found there."""

    W: Array  # (m + 1, K), with the intercept last.
    sums: Array
    G: Array  # (m + 1, K)


class Features(NamedTuple):
    """m centred columns, each of unit variance."""

    units: Array  # (m,), a weight of 1 on each, in the units that the penalty sees.
    null_gradient: Array  # (m, K), the loss's at the best fit with no feature.


@helper
def _penalty(W: Array, units: Array, l1: float, l2: float) -> float:
    """Σⱼ l1·‖vⱼ‖ + l2/2·‖vⱼ‖², where vⱼ = units[j]·W[j]."""
    total = 0.0
    for j in range(len(units)):
        squares = 0.0
        for k in range(W.shape[1]):
            squares += W[j, k] * W[j, k]
        norm = np.sqrt(squares) * units[j]
        total += norm * (l1 + l2 / 2 * norm)
    return total


@kernel
def gradient_norms(G: Array, units: Array) -> Array:
    """The least l1 at which each feature's weights would stay at zero. Shape (len(units),)."""
    norms, K = np.empty(len(units)), G.shape[1]
    cells = G.reshape(G.size)
    if K == 1:
        for j in range(len(units)):
            norms[j] = abs(cells[j]) / units[j]
        return norms
    for j in range(len(units)):
        squares = 0.0
        for k in range(K):
            squares += G[j, k] * G[j, k]
        norms[j] = np.sqrt(squares) / units[j]
    return norms


@kernel
def slopes_drift(slopes: Array, earlier: Array, weights: Array) -> tuple[float, float]:
    """The c ≥ 0 and least e with Σᵢ ‖slopes[:, i] − c·earlier[:, i]‖² / weights[i] ≤ e².

    By Cauchy and Schwarz, the gradient in a column of unit variance is within e of c times what it
    was at the earlier slopes.
    """
    new = mixed = old = 0.0
    for k in range(len(slopes)):
        for i in range(len(weights)):
            inverse = 1 / weights[i]
            new += slopes[k, i] * slopes[k, i] * inverse
            mixed += slopes[k, i] * earlier[k, i] * inverse
            old += earlier[k, i] * earlier[k, i] * inverse
    c = max(mixed, 0.0) / old
    return c, np.sqrt(max(new - c * mixed, 0.0) + 1e-10 * new)  # The last term covers rounding.


@kernel
def certify(
    loss: int,
    shares: Array,
    point: Iterate,
    units: Array,
    G: Array,
    features: Features,
    l1: float,
    l2: float,
) -> tuple[float, float]:
    """The objective, and its relative gap in the problem that has only `features`, whose gradient
    is G. `units` are the working set's."""
    W, along = point.W, 0.0
    for j in range(len(W)):
        for k in range(W.shape[1]):
            along += W[j, k] * point.G[j, k]
    objective = point.sums[0] + _penalty(W, units, l1, l2)
    bound = _lower_bound(loss, point.sums, shares, along, W[-1], G, features, l1, l2)
    gap = 1 - bound / objective
    return objective, 0.0 if gap < 0 else gap


@helper
def _lower_bound(
    loss: int,
    sums: Array,
    shares: Array,
    along: float,
    intercept: Array,
    G: Array,
    features: Features,
    l1: float,
    l2: float,
) -> float:
    """The dual objective, or less, at a feasible point near the rows' slopes r.

    `sums` are a pass's, `shares` (K,) the weights of the outputs' classes, G (m or more, K) the
    gradient in the features, and `along` the gradient times all weights, with the intercept.

    The free intercept needs slopes that sum to zero. So r is mixed with a share t of slopes q that
    are constant in each class, cancel its sum and have a dual value of at least zero. Their
    gradient is a multiple of the null model's. The mixture is then scaled by c, and the dual's
    concavity bounds its value by (1 − ct)·D(c′r), with c′ = c(1 − t)/(1 − ct). By Fenchel's
    equality D(r) = loss − along. D(c′r) is at least c′D(r), and at least loss − c′·along −
    (1 − c′)²χ, where χ is the loss if that is a square, and else Σ weight·(1/p − 1) over the
    probabilities p of the rows' own classes.
    """
    value, chi, K = sums[0], sums[1], len(shares)
    mix, t = np.zeros(K), 0.0
    for k in range(K):
        slope = sums[2 + k]
        if loss == FISHER:  # Here the best intercept is known, and leaves G as it is.
            value -= slope * slope / 2
            along -= slope * intercept[k]
        elif loss == LOGISTIC:
            t = max(t, slope / shares[k], -slope / (1 - shares[k]) if K == 1 else 0.0)
        else:
            mix[k] = max(slope / shares[k], -slope / (1 - shares[k])) / 4
            t = max(t, mix[k])
    for k in range(K):
        mix[k] = (t if loss == LOGISTIC else mix[k]) / (1 + t)
    t /= 1 + t

    largest = excess = 0.0
    if K == 1:
        cells, null = G.reshape(G.size), features.null_gradient.reshape(len(features.units))
        for j in range(len(features.units)):
            norm = abs((1 - t) * cells[j] + mix[0] * null[j]) / features.units[j]
            if norm > l1:
                largest = max(largest, norm)
                excess += (norm - l1) ** 2
    else:
        for j in range(len(features.units)):
            squares = 0.0
            for k in range(K):
                squares += ((1 - t) * G[j, k] + mix[k] * features.null_gradient[j, k]) ** 2
            norm = np.sqrt(squares) / features.units[j]
            if norm > l1:
                largest = max(largest, norm)
                excess += (norm - l1) ** 2

    c = l1 / max(largest, l1)
    shrunk = c * (1 - t) / (1 - c * t)
    bound = shrunk * (value - along)
    second_order = value - shrunk * along - (1 - shrunk) ** 2 * chi
    if second_order > bound:  # Not if χ is infinite.
        bound = second_order
    bound *= 1 - c * t
    if l2 > 0:  # Any gradient is then feasible, at a price.
        bound = max(bound, (1 - t) * (value - along) - excess / (2 * l2))
    return max(bound, 0.0)
