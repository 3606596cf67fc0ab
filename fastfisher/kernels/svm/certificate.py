"""The SVM's duality gap, and the steps that prepare a point for it.

Row i has the signed weight q = y·s, the shortfall r = 1 − y·(w·x̃) and the multiplier α = s·β.
The loss is the pair (cap, softness): (C, 0) for the hinge, (∞, 1/2C) for the squared hinge and
(∞, 0) for the hard margin. Then 0 ≤ β ≤ cap, and the pull of the multipliers is Σ qβx̃.
"""

import numpy as np

from ..blocks import new_vectors
from ..jit import Array, inlined, kernel
from ..linear.rows import add, dot, fetch, norm

_AT_BOUND = 1e-9  # Within this share of the cap, a multiplier counts as being at its bound.


@inlined
def row_loss(r: float, cap: float, softness: float) -> float:
    """C·loss(r). For the hard margin 0: its shortfalls are dealt with by scaling w."""
    excess = max(r, 0.0)
    if softness > 0:
        return excess * excess / (2 * softness)
    return cap * excess if cap < np.inf else 0.0


@inlined
def row_gap(r: float, beta: float, cap: float, softness: float) -> float:
    """The row's term in the gap, in a form that cannot cancel."""
    if r <= 0:
        return beta * (beta * softness / 2 - r)
    if softness > 0:
        return (r - beta * softness) * (r - beta * softness) / (2 * softness)
    return (cap - beta) * r if cap < np.inf else -beta * r


@kernel
def audit(
    rows: tuple,
    index: Array,
    q: Array,
    beta: Array,
    r: Array,
    W: Array,
    loss: tuple,
    slope: float,
    norms: Array,
    frame: Array,
) -> tuple[Array, float, float]:
    """Fill r from w = W[0], and return the pull, the loss and the rows' gap terms.

    A positive `slope` first sets β = clip(slope·r, 0, cap). Unless `norms` is empty, it gets each
    row's ‖x̃‖² under `frame`.
    """
    (cap, softness), pull = loss, new_vectors(1, W.shape[1])
    cost, terms, last, pulling = 0.0, 0.0, len(index) - 1, np.empty(65, np.intp)
    for start in range(0, len(index), 64):
        count = 0  # The rows that pull are listed first, since a branch on each would mispredict.
        for i in range(start, min(start + 64, len(index))):
            fetch(rows, index[min(i + 16, last)], index[min(i + 32, last)])
            r[i] = 1.0 - np.copysign(1.0, q[i]) * dot(rows, index[i], W, 0)
            if slope > 0:
                beta[i] = min(max(slope * r[i], 0.0), cap)
            if len(norms):
                norms[i] = norm(rows, index[i], frame)
            pulling[count] = i
            count += beta[i] != 0
        for i in pulling[:count]:
            add(rows, index[i], q[i] * beta[i], pull, 0)
    for i in range(len(index)):
        cost += abs(q[i]) * row_loss(r[i], cap, softness)
        terms += abs(q[i]) * row_gap(r[i], beta[i], cap, softness)
    return pull[0], cost, terms


@kernel
def rebalance(q: Array, beta: Array, cap: float) -> None:
    """Make Σ qβ zero, by scaling down the heavier class: only its free multipliers if they do."""
    excess, free_up, free_down, whole = 0.0, 0.0, 0.0, 0.0
    for i in range(len(q)):
        alpha = q[i] * beta[i]
        free = alpha if beta[i] < cap else 0.0
        excess, whole = excess + alpha, whole + abs(alpha)
        free_up, free_down = free_up + max(free, 0.0), free_down - min(free, 0.0)
    if abs(excess) <= 1e-14 * whole:
        return
    mass, below = free_up if excess > 0 else free_down, cap
    if mass < abs(excess):
        mass, below = (whole + abs(excess)) / 2, np.inf
    factor = max(1.0 - abs(excess) / mass, 0.0)
    for i in range(len(q)):
        beta[i] *= factor if (q[i] > 0) == (excess > 0) and beta[i] < below else 1.0


@kernel
def intercept_range(q: Array, beta: Array, r: Array, cap: float) -> tuple[float, float]:
    """How far the hinge's intercept may move down and up and leave these multipliers optimal."""
    low, high = -np.inf, np.inf
    for i in range(len(q)):
        at_zero = beta[i] < _AT_BOUND * cap
        if not at_zero and beta[i] < (1 - _AT_BOUND) * cap:
            return 0.0, 0.0
        if at_zero == (q[i] > 0):
            low = max(low, r[i] if q[i] > 0 else -r[i])
        else:
            high = min(high, r[i] if q[i] > 0 else -r[i])
    return low, high


@kernel
def sort_rows(r: Array, beta: Array, cap: float, nearness: Array, reach: float) -> Array:
    """1 for a row that is free or within `reach` of the margin, 2 for another whose β does not
    suit its r, and 0 for the rest."""
    kinds = np.empty(len(r), np.uint8)
    for i in range(len(r)):
        wanted = ((beta[i] > 0) & (beta[i] < cap)) | (nearness[i] <= reach)
        unsuited = ((r[i] > 0) & (beta[i] < cap)) | ((r[i] < 0) & (beta[i] > 0))
        kinds[i] = 1 if wanted else 2 * unsuited
    return kinds
