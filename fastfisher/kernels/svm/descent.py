"""Dual coordinate descent with shrinking. The notation is that of `certificate`."""

from typing import NamedTuple

import numpy as np

from ..blocks import row_dot
from ..jit import Array, kernel
from ..linear.rows import SCALE, Rows, add, dot, fetch
from ..simd import prefetch
from .certificate import Loss, row_gap

# The columns of `state`: β, q, and the dual's second derivative in β for each unit of weight.
# They are packed together, since visits are bound by cache misses.
BETA, WEIGHT, CURVATURE = range(3)


class DescentGoal(NamedTuple):
    """Descent ends at the first of these."""

    gap: float  # Relative, among the active rows.
    max_epochs: int
    max_visits: int
    stop: Array  # (1,), set by another thread on Ctrl-C.


@kernel
def descend(
    rows: Rows,
    index: Array,
    state: Array,
    active: Array,
    W: Array,
    loss: Loss,
    goal: DescentGoal,
    seed: int,
) -> tuple[int, int]:
    """Epochs over the `active` rows of `state` (m, 3), keeping w = W[0] equal to Σ qβx̃.

    The intercept is the weight of one more feature, whose origin moves after each epoch so that
    Σ qβ goes to zero. Returns the epochs and visits made.
    """
    upper_bound, dual_ridge = loss
    wanted_gap, max_epochs, max_visits, stop = goal
    d = rows.d
    random = np.uint64(seed)
    n_active = len(active)
    epochs = visits = 0
    imbalance = separable_dual = 0.0  # Σ qβ, and the dual objective without its −½‖w‖².
    for row in range(len(state)):
        q, beta = state[row, WEIGHT], state[row, BETA]
        imbalance += q * beta
        separable_dual += abs(q) * beta * (1 - dual_ridge * beta / 2)
    shrink_above, shrink_below = np.inf, -np.inf

    while epochs < max_epochs and visits < max_visits and n_active > 0 and not stop[0]:
        for at in range(n_active - 1, 0, -1):  # Fisher and Yates's shuffle, on Knuth's generator.
            random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = ((random >> np.uint64(32)) * np.uint64(at + 1)) >> np.uint64(32)
            active[at], active[other] = active[other], active[at]
        n_kept = 0
        row_gaps = max_gradient = min_gradient = 0.0
        last = n_active - 1
        for at in range(n_active):
            far, soon = active[min(at + 12, last)], active[min(at + 4, last)]
            prefetch(state, far, 0)
            prefetch(index, far, 0)
            fetch(rows, index[soon], index[active[min(at + 8, last)]])
            i = active[at]
            q, beta = state[i, WEIGHT], state[i, BETA]
            slack = 1.0 - np.copysign(1.0, q) * dot(rows, index[i], W, 0)
            gradient = slack - dual_ridge * beta
            # Shrinking: a row pressed against its bound is set aside, if its gradient is steeper
            # than that of any row that moved in the last epoch.
            if (beta == 0 and gradient < shrink_below) or (
                beta == upper_bound and gradient > shrink_above
            ):
                continue
            active[n_kept] = i
            n_kept += 1
            new_beta = min(max(beta + gradient / state[i, CURVATURE], 0.0), upper_bound)
            if new_beta != beta:
                row_gaps += abs(q * row_gap(slack, beta, upper_bound, dual_ridge))
                max_gradient = max(max_gradient, gradient)
                min_gradient = min(min_gradient, gradient)
                imbalance += q * (new_beta - beta)
                separable_dual += (
                    abs(q) * (new_beta - beta) * (1 - dual_ridge * (new_beta + beta) / 2)
                )
                state[i, BETA] = new_beta
                add(rows, index[i], q * (new_beta - beta), W, 0)
        epochs += 1
        visits += n_active
        n_active = n_kept
        shrink_above = max_gradient if max_gradient > 0 else np.inf
        shrink_below = min_gradient if min_gradient < 0 else -np.inf
        W[0, d] += rows.scaling[SCALE, d] * imbalance
        dual = separable_dual - (row_dot(W, 0, W, 0, d + 1) - W[0, d] * W[0, d]) / 2
        if row_gaps <= wanted_gap * dual:
            break
    return epochs, visits
