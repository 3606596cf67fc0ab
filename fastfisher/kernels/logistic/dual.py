"""Coordinate ascent on the two-class dual, in which w = Σ qᵢαᵢx̃ᵢ.

αᵢ is the probability that row i gives the wrong class, and qᵢ is ± its C times its weight.
"""

import numpy as np

from ..jit import Array, kernel
from ..linear.losses import logistic
from ..linear.rows import Rows, add, dot, fetch

_NEWTON_STEPS = 2


@kernel
def sweep(
    rows: Rows, index: Array, order: Array, q: Array, norms: Array, alphas: Array, W: Array
) -> float:
    """Move each of alphas[order] to about its best, and the block W (1, d + 1) with it.

    `norms` are the ‖x̃ᵢ‖². Returns Σ |qᵢ|·Δαᵢ², which falls as the distance from the optimum does.
    """
    change, last = 0.0, len(order) - 1
    for at in range(len(order)):
        fetch(rows, index[order[min(at + 1, last)]], index[order[min(at + 3, last)]])
        i = order[at]
        before = np.sign(q[i]) * dot(rows, index[i], W, 0)
        reach, margin = abs(q[i]) * norms[i], before
        # The margin must be that which its own α leaves: before + reach·(α − alphas[i]).
        for _ in range(_NEWTON_STEPS):
            _, alpha, curvature = logistic(margin)
            margin -= (margin - before - reach * (alpha - alphas[i])) / (1 + reach * curvature)
        step = logistic(margin)[1] - alphas[i]
        alphas[i] += step
        change += abs(q[i]) * step * step
        add(rows, index[i], q[i] * step, W, 0)
    return change
