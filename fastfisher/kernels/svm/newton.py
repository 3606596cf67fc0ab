"""Semismooth Newton on the SVM's augmented Lagrangian. The notation is `svm_certificate`'s.

For multipliers β and a stiffness σ, row i pulls with

    a = clip((β + σtr) / (1 + σ·softness), 0, cap),

where t is the row's own share of the stiffness, which must be 1 if there is softness.
The inner problem, to make w equal that pull, is piecewise quadratic. Once it is nearly solved,
β takes the values a, and σ grows. A row is free when its a is strictly between the bounds.
"""

import numpy as np

from ..blocks import add_row, new_block, row_dot, scale_row
from ..jit import Array, helper, kernel
from ..linear.rows import add, dot, fetch
from .certificate import row_gap, row_loss
from .direction import (
    FIXED,
    GRADIENT,
    PULL,
    SPREADS,
    STEP,
    WEIGHTS,
    direct_step,
    iterative_step,
    update_hessian,
)

# Points closer than this share of every column's spread coincide, as far as float64 can tell.
COINCIDENT = 1e-11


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
            iterative_step(rows, chosen[:count], fall, V, work, d, slope, stop)
        if G is not None:
            churn = hessian_churn if sound else np.inf
            hessian_churn = update_hessian(rows, index, q, share, free, counted, G, churn)
            sound = direct_step(G, U, V, d, slope)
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
