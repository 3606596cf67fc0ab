"""Dual coordinate descent with shrinking. The notation is that of `certificate`."""

from typing import NamedTuple

import numpy as np

from ..blocks import row_dot
from ..jit import Array, kernel
from ..linear.rows import SCALE, Rows, add, dot, fetch, squared_norm
from ..simd import prefetch
from .certificate import Loss, row_gap

# The columns of `state`: β, q, and the dual's second derivative in β for each unit of weight.
# They are packed together, since visits are bound by cache misses. A curvature of 0 is found on
# the row's first visit, which saves a pass.
BETA, WEIGHT, CURVATURE = range(3)

# In units of the last epoch's typical gradient, among the rows that could move.
_SHRINK = 2.0  # A row pressed harder against its bound is set aside.
_NEGLIGIBLE = 0.2  # A smaller gradient is not worth an update.
# Over-relaxation saves about a quarter of the epochs. It also leaves noise in the slacks, so it
# stops when the gap is within the factor _NEARLY of its goal.
_OVERSHOOT = 0.5
_NEARLY = 3.0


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
    shrink_beyond, negligible, overshoot = np.inf, 0.0, 0.0

    while epochs < max_epochs and visits < max_visits and n_active > 0 and not stop[0]:
        for at in range(n_active - 1, 0, -1):  # Fisher and Yates's shuffle, on Knuth's generator.
            random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = ((random >> np.uint64(32)) * np.uint64(at + 1)) >> np.uint64(32)
            active[at], active[other] = active[other], active[at]
        n_kept = n_unsolved = 0
        row_gaps = squared_gradients = 0.0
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
            if ((beta == 0) & (gradient < -shrink_beyond)) | (
                (beta == upper_bound) & (gradient > shrink_beyond)
            ):
                continue
            active[n_kept] = i
            n_kept += 1
            if state[i, CURVATURE] == 0:
                norm = squared_norm(rows, index[i], rows.scaling)
                state[i, CURVATURE] = max(abs(q) * norm + dual_ridge, 1e-300)
            exact_step = 1.0 / state[i, CURVATURE]
            coupled = 1.0 - dual_ridge * exact_step  # The ridge ties a row to no other.
            new_beta = beta + (1.0 + overshoot * coupled * coupled) * exact_step * gradient
            new_beta = min(max(new_beta, 0.0), upper_bound)
            if new_beta == beta:
                continue
            row_gaps += abs(q * row_gap(slack, beta, upper_bound, dual_ridge))
            squared_gradients += gradient * gradient
            n_unsolved += 1
            if abs(gradient) > negligible:
                imbalance += q * (new_beta - beta)
                separable_dual += (
                    abs(q) * (new_beta - beta) * (1 - dual_ridge * (new_beta + beta) / 2)
                )
                state[i, BETA] = new_beta
                add(rows, index[i], q * (new_beta - beta), W, 0)
        epochs += 1
        visits += n_active
        n_active = n_kept
        typical_gradient = np.sqrt(squared_gradients / max(n_unsolved, 1))
        shrink_beyond = _SHRINK * typical_gradient if n_unsolved else np.inf
        negligible = _NEGLIGIBLE * typical_gradient
        W[0, d] += rows.scaling[SCALE, d] * imbalance
        dual = separable_dual - (row_dot(W, 0, W, 0, d + 1) - W[0, d] * W[0, d]) / 2
        if row_gaps <= wanted_gap * dual:
            break
        overshoot = _OVERSHOOT if row_gaps > _NEARLY * wanted_gap * dual else 0.0
    return epochs, visits
