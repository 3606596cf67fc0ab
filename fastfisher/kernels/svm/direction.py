"""The direction of a Newton step: by Cholesky's factor, or by conjugate gradients."""

import numpy as np

from ..blocks import add_row, clear, new_block, row_dot, scale_row
from ..jit import Array, helper
from ..linear.rows import add, add_outer, add_squares, dot
from ..triangular import cholesky, substitute_back, substitute_forward

# The rows of the block of vectors. FIXED is the pull of the rows that are not passed.
WEIGHTS, FIXED, SPREADS, TEMPERING, PULL, GRADIENT, STEP = range(7)


@helper
def direct_step(G: Array, U: Array, V: Array, d: int, slope: float) -> bool:
    """V[STEP] = −H⁻¹ V[GRADIENT], for H = slope·G + I (on w alone). False if H needed a ridge."""
    B, scales = new_block(1, d + 1), np.empty(d + 1)
    for j in range(d + 1):
        diagonal = slope * max(G[j, j], 0.0) + (j < d)
        scales[j] = 1.0 / np.sqrt(diagonal if diagonal > 1e-9 * slope or j < d else 1e-3 * slope)
        B[0, j] = -V[GRADIENT, j] * scales[j]
    ridge = 0.0
    while ridge < 1e3:
        for i in range(d + 1):
            source, target, rest = G[i, i : d + 1], U[i, i : d + 1], scales[i:]
            factor = slope * scales[i]
            for j in range(d + 1 - i):
                target[j] = factor * source[j] * rest[j]
            target[0] = 1.0 + ridge
        if cholesky(U, d + 1, 1e-15):
            break
        ridge = max(100 * ridge, 1e-14)
        clear(U)
    substitute_forward(U, B, 1, d + 1)
    substitute_back(U, B, 1, d + 1)
    for j in range(d + 1):
        V[STEP, j] = B[0, j] * scales[j]
    return ridge == 0


@helper
def iterative_step(
    rows: tuple,
    index: Array,
    weights: Array,
    V: Array,
    work: Array,
    d: int,
    slope: float,
    stop: Array,
) -> None:
    """The same step, roughly, by conjugate gradients on the free rows: for very many features."""
    width = d + 1
    clear(work)
    residual, scaled, direction, image, diagonal = 0, 1, 2, 3, 4
    for c in range(len(index)):
        add_squares(rows, index[c], slope * weights[c], work, diagonal)
    # With fewer rows than features most eigenvalues are one. Jacobi's scaling would spread them.
    jacobi, mean = len(index) > d, 1.0
    for j in range(d):
        mean += work[diagonal, j] * V[TEMPERING, j] ** 2 / max(len(index), 1)
    ridge = 1e-3 * slope if work[diagonal, d] == 0 else 0.0
    for j in range(d):
        work[diagonal, j] = (
            1.0 / (1.0 + work[diagonal, j]) if jacobi else V[TEMPERING, j] ** 2 / mean
        )
    work[diagonal, d] = 1.0 / (work[diagonal, d] + ridge)
    add_row(work, residual, -1.0, V, GRADIENT, 0, width)
    scale_row(V, STEP, 0.0, width)
    gained, last, first = 0.0, 0.0, row_dot(V, GRADIENT, V, GRADIENT, width)
    for iteration in range(1, 2000):
        for j in range(width):
            work[scaled, j] = work[diagonal, j] * work[residual, j]
        size = row_dot(work, residual, work, scaled, width)
        if not size > 0 or stop[0]:
            return
        for j in range(width):
            kept = size / last * work[direction, j] if iteration > 1 else 0.0
            work[direction, j] = work[image, j] = work[scaled, j] + kept
        work[image, d] *= ridge
        for c in range(len(index)):
            add(
                rows,
                index[c],
                slope * weights[c] * dot(rows, index[c], work, direction),
                work,
                image,
            )
        length, last = size / row_dot(work, direction, work, image, width), size
        add_row(V, STEP, length, work, direction, 0, width)
        add_row(work, residual, -length, work, image, 0, width)
        gained += length * size
        # Nash and Sofer's rule for truncating; but the duality gap needs a smaller gradient too.
        little_gain = iteration * length * size <= 0.01 * gained
        if little_gain and row_dot(work, residual, work, residual, width) <= first / 4:
            return


@helper
def update_hessian(
    rows: tuple,
    index: Array,
    q: Array,
    share: Array,
    free: Array,
    counted: Array,
    G: Array,
    churn: float,
) -> float:
    """Bring G = Σ s·x̃x̃ᵀ from the `counted` rows to the `free` ones, by their differences.

    `churn` is the weight that has come and gone since G was made afresh. The new one is returned.
    """
    m, n_in, n_out, n_free, free_weight = len(q), 0, 0, 0, 0.0
    for i in range(m):
        changed = free[i] != counted[i]
        n_in, n_out, n_free = (
            n_in + (changed & free[i]),
            n_out + (changed & counted[i]),
            n_free + free[i],
        )
        churn, free_weight = churn + changed * abs(q[i]), free_weight + free[i] * abs(q[i])
    afresh = n_in + n_out >= n_free or churn > 30 * free_weight
    if afresh:
        clear(G)
        n_in, n_out, churn = n_free, 0, 0.0
    chosen, weights = np.empty(1024, np.intp), np.empty(1024)
    for entering, left in ((True, n_in), (False, n_out)):
        i = 0
        while left > 0:
            at, count = 0, min(left, len(chosen))
            while at < count:
                if (free[i] == entering) & (afresh | (counted[i] != entering)):
                    chosen[at], weights[at] = index[i], abs(q[i]) * share[i]
                    at += 1
                i += 1
            add_outer(rows, chosen[:count], weights, 1.0 if entering else -1.0, G)
            left -= count
    return churn
