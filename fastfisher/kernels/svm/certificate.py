"""The SVM's duality gap, and the steps that prepare a point for it.

The notation of all the SVM's solvers: row i has a label y = ±1, a weight s and the design's x̃.

    q = y·s            its signed weight
    1 − y·(w·x̃)        its slack: positive inside the margin, negative beyond it
    β = α/s            its multiplier for each unit of weight, with 0 ≤ β ≤ upper_bound
    Σ qβx̃              the weighted sum of the rows, which at the optimum is (w, 0)
"""

from typing import NamedTuple

import numpy as np

from ..blocks import new_vectors
from ..jit import Array, inlined, kernel
from ..linear.rows import Rows, add, dot, fetch, squared_norm

_AT_BOUND = 1e-9  # Within this share of C from a bound, a multiplier counts as being at it.
_BATCH = 64  # Rows that are still in the cache when they are added to the weighted sum.

# What `classify_rows` says of a row.
SETTLED, CANDIDATE, VIOLATING = range(3)


class Loss(NamedTuple):
    """The loss as the dual sees it. The hard margin is (∞, 0)."""

    upper_bound: float  # On β: C for the hinge, ∞ for the squared hinge.
    dual_ridge: float  # The dual has −½·dual_ridge·Σ sβ²: 0 for the hinge, 1/2C for the squared.


class RowState(NamedTuple):
    """What a solver holds for each of m rows."""

    q: Array  # (m,)
    beta: Array  # (m,)
    slack: Array  # (m,)


@inlined
def row_loss(slack: float, upper_bound: float, dual_ridge: float) -> float:
    """C·loss(slack). For the hard margin 0: its slacks are removed by scaling w."""
    excess = max(slack, 0.0)
    if dual_ridge > 0:
        return excess * excess / (2 * dual_ridge)
    return upper_bound * excess if upper_bound < np.inf else 0.0


@inlined
def row_gap(slack: float, beta: float, upper_bound: float, dual_ridge: float) -> float:
    """The row's term in the gap, in a form that cannot cancel."""
    if slack <= 0:
        return beta * (beta * dual_ridge / 2 - slack)
    if dual_ridge > 0:
        return (slack - beta * dual_ridge) * (slack - beta * dual_ridge) / (2 * dual_ridge)
    return (upper_bound - beta) * slack if upper_bound < np.inf else -beta * slack


@kernel
def duality_gap_sums(
    rows: Rows,
    index: Array,
    state: RowState,
    W: Array,
    loss: Loss,
    slope: float,
    norms: Array,
    norm_scaling: Array,
) -> tuple[Array, float, float]:
    """Fill the slacks from w = W[0], and return Σ qβx̃, Σ s·row_loss and Σ s·row_gap.

    Row i of `state` is row index[i] of `rows`. A positive `slope` first sets
    β = clip(slope·slack, 0, upper_bound). Unless `norms` is empty, it gets each row's ‖x̃‖² under
    `norm_scaling`, shape (m,), which saves a pass.
    """
    q, beta, slack = state
    upper_bound, dual_ridge = loss
    weighted_sum = new_vectors(1, W.shape[1])
    last = len(index) - 1
    support = np.empty(_BATCH + 1, np.intp)
    for start in range(0, len(index), _BATCH):
        n_support = 0  # Rows with β ≠ 0 are listed first, since a branch on each would mispredict.
        for i in range(start, min(start + _BATCH, len(index))):
            fetch(rows, index[min(i + 16, last)], index[min(i + 32, last)])
            slack[i] = 1.0 - np.copysign(1.0, q[i]) * dot(rows, index[i], W, 0)
            if slope > 0:
                beta[i] = min(max(slope * slack[i], 0.0), upper_bound)
            if len(norms):
                norms[i] = squared_norm(rows, index[i], norm_scaling)
            support[n_support] = i
            n_support += beta[i] != 0
        for i in support[:n_support]:
            add(rows, index[i], q[i] * beta[i], weighted_sum, 0)
    total_loss = row_gaps = 0.0
    for i in range(len(index)):
        total_loss += abs(q[i]) * row_loss(slack[i], upper_bound, dual_ridge)
        row_gaps += abs(q[i]) * row_gap(slack[i], beta[i], upper_bound, dual_ridge)
    return weighted_sum[0], total_loss, row_gaps


@kernel
def rebalance(q: Array, beta: Array, upper_bound: float) -> None:
    """Make Σ qβ zero by scaling down the heavier class: its free multipliers, if they suffice."""
    imbalance = total = free_positive = free_negative = 0.0
    for i in range(len(q)):
        dual = q[i] * beta[i]
        free = dual if beta[i] < upper_bound else 0.0
        imbalance += dual
        total += abs(dual)
        free_positive += max(free, 0.0)
        free_negative -= min(free, 0.0)
    if abs(imbalance) <= 1e-14 * total:
        return
    scaled_mass = free_positive if imbalance > 0 else free_negative
    scaled_below = upper_bound
    if scaled_mass < abs(imbalance):  # The whole of the heavier class must give way.
        scaled_mass = (total + abs(imbalance)) / 2
        scaled_below = np.inf
    factor = max(1.0 - abs(imbalance) / scaled_mass, 0.0)
    for i in range(len(q)):
        beta[i] *= factor if (q[i] > 0) == (imbalance > 0) and beta[i] < scaled_below else 1.0


@kernel
def intercept_range(q: Array, beta: Array, slack: Array, upper_bound: float) -> tuple[float, float]:
    """How far the hinge's intercept may move down and up and leave these multipliers optimal."""
    low, high = -np.inf, np.inf
    for i in range(len(q)):
        at_zero = beta[i] < _AT_BOUND * upper_bound
        if not at_zero and beta[i] < (1 - _AT_BOUND) * upper_bound:
            return 0.0, 0.0
        if at_zero == (q[i] > 0):
            low = max(low, slack[i] if q[i] > 0 else -slack[i])
        else:
            high = min(high, slack[i] if q[i] > 0 else -slack[i])
    return low, high


@kernel
def classify_rows(
    slack: Array, beta: Array, upper_bound: float, distance: Array, reach: float
) -> Array:
    """Each row's standing for a working set, shape (m,).

    CANDIDATE if its β is free or its `distance` from the margin is within `reach`; otherwise
    VIOLATING if its β and slack break the optimality conditions, and SETTLED if they do not.
    """
    kinds = np.empty(len(slack), np.uint8)
    for i in range(len(slack)):
        is_candidate = ((beta[i] > 0) & (beta[i] < upper_bound)) | (distance[i] <= reach)
        violates = ((slack[i] > 0) & (beta[i] < upper_bound)) | ((slack[i] < 0) & (beta[i] > 0))
        kinds[i] = CANDIDATE if is_candidate else VIOLATING * violates
    return kinds
