"""Dual coordinate descent with shrinking. The notation is `svm_certificate`'s."""

import numpy as np

from ..blocks import row_dot
from ..jit import Array, kernel
from ..linear.rows import SCALE, add, dot, fetch
from ..simd import prefetch
from .certificate import row_gap

# A row's state is packed together, since visits are bound by cache misses.
BETA, WEIGHT, CURVATURE = range(3)


@kernel
def descend(
    rows: tuple,
    index: Array,
    state: Array,
    active: Array,
    W: Array,
    frame: Array,
    d: int,
    loss: tuple,
    goal: tuple,
    seed: int,
    stop: Array,
) -> tuple[int, int]:
    """Epochs over the `active` rows of `state`, keeping w = W[0] equal to their pull.

    The intercept is the weight of one more feature, whose origin moves after each epoch so that
    Σ qβ goes to zero. `goal` is (the relative gap wanted among the active rows, the most epochs,
    the most visits). Returns the epochs and visits made.
    """
    (cap, softness), (wanted, most_epochs, most_visits) = loss, goal
    count, epochs, visits, random = len(active), 0, 0, np.uint64(seed)
    imbalance = gain = 0.0
    for row in range(len(state)):
        q, beta = state[row, WEIGHT], state[row, BETA]
        imbalance, gain = imbalance + q * beta, gain + abs(q) * beta * (1 - softness * beta / 2)
    highest, lowest = np.inf, -np.inf

    while epochs < most_epochs and visits < most_visits and count > 0 and not stop[0]:
        for at in range(count - 1, 0, -1):  # Fisher and Yates's shuffle, on Knuth's generator.
            random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = ((random >> np.uint64(32)) * np.uint64(at + 1)) >> np.uint64(32)
            active[at], active[other] = active[other], active[at]
        kept, terms, top, bottom, last = 0, 0.0, 0.0, 0.0, count - 1
        for at in range(count):
            far, soon = active[min(at + 12, last)], active[min(at + 4, last)]
            prefetch(state, far, 0)
            prefetch(index, far, 0)
            fetch(rows, index[soon], index[active[min(at + 8, last)]])
            i = active[at]
            q, beta = state[i, WEIGHT], state[i, BETA]
            r = 1.0 - np.copysign(1.0, q) * dot(rows, index[i], W, 0)
            push = r - softness * beta
            # A row at a bound, pressed there harder than any row wished to move, is set aside.
            if (beta == 0 and push < lowest) or (beta == cap and push > highest):
                continue
            active[kept] = i
            kept += 1
            new = min(max(beta + push / state[i, CURVATURE], 0.0), cap)
            if new != beta:
                terms += abs(q * row_gap(r, beta, cap, softness))
                top, bottom = max(top, push), min(bottom, push)
                imbalance += q * (new - beta)
                gain += abs(q) * (new - beta) * (1 - softness * (new + beta) / 2)
                state[i, BETA] = new
                add(rows, index[i], q * (new - beta), W, 0)
        epochs, visits, count = epochs + 1, visits + count, kept
        highest, lowest = top if top > 0 else np.inf, bottom if bottom < 0 else -np.inf
        W[0, d] += frame[SCALE, d] * imbalance
        dual = gain - (row_dot(W, 0, W, 0, d + 1) - W[0, d] * W[0, d]) / 2
        if terms <= wanted * dual:
            break
    return epochs, visits
