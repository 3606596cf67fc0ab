"""Semismooth Newton on the SVM's augmented Lagrangian. The notation is `svm_certificate`'s.

For multipliers β and a stiffness σ, row i pulls with

    a = clip((β + σtr) / (1 + σ·softness), 0, cap),

where t is the row's own share of the stiffness, which must be 1 if there is softness.
The inner problem, to make w equal that pull, is piecewise quadratic. Once it is nearly solved,
β takes the values a, and σ grows. A row is free when its a is strictly between the bounds.
"""

import numpy as np

from .blocks import add_row, clear, new_block, row_dot, scale_row
from .jit import Array, helper, kernel
from .svm_certificate import row_gap, row_loss
from .svm_rows import add, add_outer, add_squares, dot, fetch
from .triangular import cholesky, substitute_back, substitute_forward

# The rows of the block of vectors. FIXED is the pull of the rows that are not passed.
WEIGHTS, FIXED, SPREADS, TEMPERING, PULL, GRADIENT, STEP = range(7)

# Points closer than this share of every column's spread coincide, as far as float64 can tell.
COINCIDENT = 1e-11


@helper
def _direct_step(G: Array, U: Array, V: Array, d: int, slope: float) -> bool:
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
def _iterative_step(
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
def _line_search(
    q: Array,
    share: Array,
    beta: Array,
    r: Array,
    a: Array,
    fall: Array,
    terms: tuple,
    start: float,
    bend: float,
) -> float:
    """The t that minimises the inner objective where r becomes r − t·fall.

    Its derivative is start + bend·t + Σ s·(a − a(t))·fall: rising, and piecewise linear.
    """
    if not start < 0:
        return 0.0
    cap, keep, slope = terms
    low, high, t = 0.0, np.inf, 1.0
    for _ in range(100):
        value, rise = start + bend * t, bend
        for i in range(len(q)):
            wish, lever = (
                keep * beta[i] + slope * share[i] * (r[i] - t * fall[i]),
                abs(q[i]) * fall[i],
            )
            value += (a[i] - min(max(wish, 0.0), cap)) * lever
            rise += slope * share[i] * lever * fall[i] if (wish > 0) & (wish < cap) else 0.0
        if abs(value) <= 1e-3 * abs(start):
            return t
        low, high = (t, high) if value < 0 else (low, t)
        t -= value / rise
        if not low < t < high:
            t = high / 10 if low == 0 else 10 * low if high == np.inf else np.sqrt(low * high)
    return low


@helper
def _update_hessian(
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


@kernel
def newton(
    rows: tuple,
    index: Array,
    q: Array,
    share: Array,
    beta: Array,
    r: Array,
    V: Array,
    d: int,
    G: Array | None,
    work: Array | None,
    loss: tuple,
    sigma: float,
    goal: tuple,
    stop: Array,
) -> tuple[bool, int, float]:
    """Improve w = V[WEIGHTS], β and r in place. Returns whether β proves that no hard margin
    exists, the steps taken, and σ.

    Either `G` is a block for the Hessian, or `work` is five vectors for conjugate gradients.
    `loss` is (cap, softness, the
    fixed rows' Σα). `goal` is (the relative gap wanted, the most steps). V[SPREADS] holds each
    column's typical size, and V[TEMPERING] the gradients' preconditioner.
    A true stop[0] ends the work.
    """
    (cap, softness, fixed_mass), (wanted, most_steps) = loss, goal
    m, width, hard = len(index), d + 1, cap == np.inf and softness == 0
    a, fall = np.zeros(m), np.empty(m)
    free, counted = np.zeros(m, np.bool_), np.zeros(m, np.bool_)
    U = new_block(0 if G is None else width, width)
    scattered = index[m - 1] - index[0] > 2 * m
    spread = row_dot(V, SPREADS, V, SPREADS, width)
    pull_churn = hessian_churn = best = np.inf
    idle, inner, steps, sound, overlap = 0, 0, 0, True, False

    while True:
        keep = 1.0 / (1.0 + sigma * softness)
        slope, cost, terms, moved, mass = sigma * keep, 0.0, 0.0, 0.0, 0.0
        free, counted = counted, free
        for i in range(m):
            wish, s = keep * beta[i] + slope * share[i] * r[i], abs(q[i])
            fall[i] = new = min(max(wish, 0.0), cap)
            free[i] = (wish > 0) & (wish < cap)
            cost += s * row_loss(r[i], cap, softness)
            terms += s * abs(row_gap(r[i], new, cap, softness))
            moved += s * (new - beta[i]) * (new - beta[i]) / share[i]
            mass += s * new
            pull_churn += s * abs(new - a[i])
        # The pull is kept up by differences, and made afresh before rounding builds up in it.
        afresh = pull_churn > 100 * (mass + fixed_mass)
        if afresh:
            pull_churn = 0.0
            scale_row(V, PULL, 0.0, width)
            add_row(V, PULL, 1.0, V, FIXED, 0, width)
        for i in range(m):
            change = fall[i] if afresh else fall[i] - a[i]
            if change != 0:
                add(rows, index[i], q[i] * change, V, PULL)
        a, fall = fall, a
        b, imbalance = V[WEIGHTS, d], abs(V[PULL, d])
        scale_row(V, GRADIENT, 0.0, width)
        add_row(V, GRADIENT, 1.0, V, WEIGHTS, 0, width)
        V[GRADIENT, d] = 0.0
        size = row_dot(V, GRADIENT, V, GRADIENT, width)
        add_row(V, GRADIENT, -1.0, V, PULL, 0, width)

        objective = abs(size / 2 + cost + fixed_mass - row_dot(V, FIXED, V, WEIGHTS, width))
        mismatch = row_dot(V, GRADIENT, V, GRADIENT, width) / 2
        mismatch += imbalance * (1 + abs(b) + imbalance * spread)
        if hard:
            overlap, worst = mass > 0, 0.0
            for j in range(width):
                overlap &= abs(V[PULL, j]) <= COINCIDENT * mass * V[SPREADS, j]
            for i in range(m):
                worst = max(worst, r[i])
            terms += 2 * worst * objective
        gap = (mismatch + terms) / objective if objective > 0 else np.inf
        best, idle = (gap, 0) if gap < best / 2 else (best, idle + 1)
        at_rounding = idle > 12 and gap <= min(1e-9, 4 * best)
        lost = idle > 1000 + d or (steps > 20 and not gap < np.inf)
        if gap <= wanted or overlap or at_rounding or lost or steps >= most_steps or stop[0]:
            break

        if work is not None:  # Numba compiles only the branch whose array is there.
            chosen, count = np.empty(m, np.intp), 0
            for i in range(m):
                chosen[count], fall[count] = index[i], abs(q[i]) * share[i]
                count += free[i]
            _iterative_step(rows, chosen[:count], fall, V, work, d, slope, stop)
        if G is not None:
            churn = hessian_churn if sound else np.inf
            hessian_churn = _update_hessian(rows, index, q, share, free, counted, G, churn)
            sound = _direct_step(G, U, V, d, slope)
        for i in range(m):
            if scattered:
                fetch(rows, index[min(i + 8, m - 1)], index[min(i + 16, m - 1)])
            fall[i] = np.copysign(1.0, q[i]) * dot(rows, index[i], V, STEP)
        descent = row_dot(V, GRADIENT, V, STEP, width)
        bend = row_dot(V, STEP, V, STEP, width) - V[STEP, d] * V[STEP, d]
        t = _line_search(q, share, beta, r, a, fall, (cap, keep, slope), descent, max(bend, 0.0))
        add_row(V, WEIGHTS, t, V, STEP, 0, width)

        # Rockafellar's test: what the inner problem lacks is small beside the multipliers' move.
        solved = -descent <= 0.2 * moved / sigma and terms > 0.1 * wanted * objective
        for i in range(m):
            r[i] -= t * fall[i]
            beta[i] = (
                min(max(keep * beta[i] + slope * share[i] * r[i], 0.0), cap) if solved else beta[i]
            )
        steps, inner = steps + 1, inner + 1
        if solved:
            sigma *= 1.0 if not sound else 2.5 if inner > 2 else 6.0
            inner = 0

    for i in range(m):
        beta[i] = a[i]
    return overlap, steps, sigma
