"""Semismooth Newton on the SVM's augmented Lagrangian. The notation is that of `certificate`.

For multipliers β and a penalty σ, each row has the trial multiplier

    clip((β + σ·scale·slack) / (1 + σ·dual_ridge), 0, upper_bound),

where `scale` is the row's own factor on σ, which must be 1 if there is a dual ridge. The inner
problem, to make w equal Σ q·trial·x̃, is piecewise quadratic. Once it is nearly solved, β takes the
trial values and σ grows. A row is free when its trial value is strictly between the bounds.
"""

from typing import Any, NamedTuple

import numpy as np

from ..blocks import add_row, new_block, row_dot, scale_row
from ..jit import Array, helper, kernel
from ..linear.direction import (
    GRADIENT,
    MOST_PRODUCTS,
    N_STEP_VECTORS,
    STEP,
    cholesky_step,
    conjugate_gradient_step,
    update_hessian,
)
from ..linear.rows import Rows, add, dot, fetch
from .certificate import Loss, RowState, row_gap, row_loss

# Points closer than this share of every column's spread coincide, as far as float64 can tell.
COINCIDENT = 1e-11

# Our rows of V: w; Σ qβx̃ over the rows outside the working set; each column's typical size;
# and Σ q·trial·x̃ over all rows.
N_VECTORS = N_STEP_VECTORS + 4
WEIGHTS, FIXED_SUM, SPREADS, WEIGHTED_SUM = range(N_STEP_VECTORS, N_VECTORS)


class Lagrangian(NamedTuple):
    """The function that the steps minimise."""

    loss: Loss
    sigma: float  # The penalty to start with.
    scales: Array  # (m,), each row's factor on σ.
    fixed_mass: float  # Σα over the rows outside the working set.


class NewtonGoal(NamedTuple):
    """The steps end at the first of these."""

    gap: float  # Relative.
    max_steps: int
    stop: Array  # (1,), set by another thread on Ctrl-C.


class Workspace(NamedTuple):
    """What the steps hold for each of m rows."""

    trial: Array
    spare: Array  # In turn the next trial values, and how far the step lowers the slacks.
    free: Array
    was_free: Array  # At the step before.


class Progress(NamedTuple):
    """What one step hands to the next."""

    sigma: float
    steps: int
    inner_steps: int  # Since β last moved.


class Assessment(NamedTuple):
    """How things stand at the present w."""

    finished: bool
    overlap: bool  # Whether the trial multipliers prove that no hard margin exists.
    slope: float  # Of a free row's trial multiplier in its slack, and so the Hessian's curvature.
    squared_move: float  # From β to the trial values.
    rows_lag: bool  # Whether the rows' part of the gap still matters.
    sum_churn: float  # What has come and gone in the weighted sum since it was made afresh.
    best_gap: float
    idle_steps: int  # Since the gap last halved.


@helper
def begin(m: int, sigma: float) -> tuple[Workspace, Progress, Assessment]:
    work = Workspace(np.zeros(m), np.empty(m), np.zeros(m, np.bool_), np.zeros(m, np.bool_))
    unknown = Assessment(False, False, 0.0, 0.0, True, np.inf, np.inf, 0)
    return work, Progress(sigma, 0, 0), unknown


@helper
def _line_search(
    state: RowState,
    scales: Array,
    trial: Array,
    slack_drop: Array,
    upper_bound: float,
    decay: float,
    slope: float,
    derivative_at_0: float,
    penalty_curvature: float,
) -> float:
    """The step length t that minimises the inner objective, where slack falls by t·slack_drop.

    The derivative, derivative_at_0 + penalty_curvature·t + Σ s·(trial − trial(t))·slack_drop, is
    rising and piecewise linear. Its root is found by Newton's method inside a bracket.
    """
    if not derivative_at_0 < 0:
        return 0.0
    q, beta, slack = state
    low, high = 0.0, np.inf
    t = 1.0
    for _ in range(100):
        derivative = derivative_at_0 + penalty_curvature * t
        curvature = penalty_curvature
        for i in range(len(q)):
            unclipped = decay * beta[i] + slope * scales[i] * (slack[i] - t * slack_drop[i])
            weighted_drop = abs(q[i]) * slack_drop[i]
            derivative += (trial[i] - min(max(unclipped, 0.0), upper_bound)) * weighted_drop
            is_free = (unclipped > 0) & (unclipped < upper_bound)
            curvature += slope * scales[i] * weighted_drop * slack_drop[i] if is_free else 0.0
        if abs(derivative) <= 1e-3 * abs(derivative_at_0):
            return t
        low, high = (t, high) if derivative < 0 else (low, t)
        t -= derivative / curvature
        if not low < t < high:  # Bisect on a log scale, since t may be of any size.
            t = high / 10 if low == 0 else 10 * low if high == np.inf else np.sqrt(low * high)
    return low


@helper
def assess(
    rows: Rows,
    index: Array,
    state: RowState,
    V: Array,
    lagrangian: Lagrangian,
    goal: NewtonGoal,
    work: Workspace,
    progress: Progress,
    before: Assessment,
) -> Assessment:
    """Find the trial multipliers, the free rows and V[GRADIENT], and whether to stop."""
    q, beta, slack = state
    loss, _, scales, fixed_mass = lagrangian
    upper_bound, dual_ridge = loss
    wanted_gap, max_steps, stop = goal
    trial, spare, free, was_free = work
    sigma, steps, _ = progress
    sum_churn, best_gap, idle_steps = before.sum_churn, before.best_gap, before.idle_steps
    m, d = len(index), rows.d
    width = d + 1

    # The trial multipliers at this w, and the rows' part of the gap.
    decay = 1.0 / (1.0 + sigma * dual_ridge)
    slope = sigma * decay
    total_loss = row_gaps = squared_move = mass = 0.0
    for i in range(m):
        s = abs(q[i])
        unclipped = decay * beta[i] + slope * scales[i] * slack[i]
        spare[i] = new = min(max(unclipped, 0.0), upper_bound)
        was_free[i] = free[i]
        free[i] = (unclipped > 0) & (unclipped < upper_bound)
        total_loss += s * row_loss(slack[i], upper_bound, dual_ridge)
        row_gaps += s * abs(row_gap(slack[i], new, upper_bound, dual_ridge))
        squared_move += s * (new - beta[i]) * (new - beta[i]) / scales[i]
        mass += s * new
        sum_churn += s * abs(new - trial[i])

    # The weighted sum is kept up by differences, and made afresh before rounding builds up.
    afresh = sum_churn > 100 * (mass + fixed_mass)
    if afresh:
        sum_churn = 0.0
        scale_row(V, WEIGHTED_SUM, 0.0, width)
        add_row(V, WEIGHTED_SUM, 1.0, V, FIXED_SUM, 0, width)
    for i in range(m):
        change = spare[i] if afresh else spare[i] - trial[i]
        trial[i] = spare[i]
        if change != 0:
            add(rows, index[i], q[i] * change, V, WEIGHTED_SUM)

    # The gradient is w, without its intercept, less the weighted sum.
    intercept = V[WEIGHTS, d]
    imbalance = abs(V[WEIGHTED_SUM, d])
    scale_row(V, GRADIENT, 0.0, width)
    add_row(V, GRADIENT, 1.0, V, WEIGHTS, 0, width)
    V[GRADIENT, d] = 0.0
    w_squared = row_dot(V, GRADIENT, V, GRADIENT, width)
    add_row(V, GRADIENT, -1.0, V, WEIGHTED_SUM, 0, width)

    # An estimate of the relative gap, and whether to stop.
    fixed_scores = row_dot(V, FIXED_SUM, V, WEIGHTS, width)
    objective = abs(w_squared / 2 + total_loss + fixed_mass - fixed_scores)
    mismatch = row_dot(V, GRADIENT, V, GRADIENT, width) / 2
    total_variance = row_dot(V, SPREADS, V, SPREADS, width)
    mismatch += imbalance * (1 + abs(intercept) + imbalance * total_variance)
    overlap = False
    if upper_bound == np.inf and dual_ridge == 0:
        overlap = mass > 0
        for j in range(width):
            overlap &= abs(V[WEIGHTED_SUM, j]) <= COINCIDENT * mass * V[SPREADS, j]
        worst_slack = 0.0
        for i in range(m):
            worst_slack = max(worst_slack, slack[i])
        row_gaps += 2 * worst_slack * objective
    gap = (mismatch + row_gaps) / objective if objective > 0 else np.inf
    idle_steps += 1
    if gap < best_gap / 2:
        best_gap = gap
        idle_steps = 0
    at_rounding = idle_steps > 12 and gap <= min(1e-9, 4 * best_gap)
    stalled = idle_steps > 1000 + d or (steps > 20 and not gap < np.inf)
    finished = gap <= wanted_gap or overlap or at_rounding or stalled
    finished = finished or steps >= max_steps or stop[0]
    if finished:
        for i in range(m):
            beta[i] = trial[i]
    rows_lag = row_gaps > 0.1 * wanted_gap * objective
    return Assessment(
        finished, overlap, slope, squared_move, rows_lag, sum_churn, best_gap, idle_steps
    )


@helper
def find_drops(rows: Rows, index: Array, q: Array, V: Array, drops: Array) -> None:
    """How far the whole of V[STEP] lowers each row's slack."""
    last = len(index) - 1
    is_scattered = index[last] - index[0] > 2 * len(index)
    for i in range(len(index)):
        if is_scattered:
            fetch(rows, index[min(i + 8, last)], index[min(i + 16, last)])
        drops[i] = np.copysign(1.0, q[i]) * dot(rows, index[i], V, STEP)


@helper
def advance(
    state: RowState,
    V: Array,
    d: int,
    lagrangian: Lagrangian,
    work: Workspace,
    progress: Progress,
    found: Assessment,
    well_conditioned: bool,
) -> Progress:
    """Go along V[STEP], whose drops are in `work.spare`. Move β and σ if it is time."""
    _, beta, slack = state
    upper_bound, dual_ridge = lagrangian.loss
    scales, drops, slope = lagrangian.scales, work.spare, found.slope
    sigma, steps, inner_steps = progress
    decay = 1.0 / (1.0 + sigma * dual_ridge)
    derivative = row_dot(V, GRADIENT, V, STEP, d + 1)
    step_squared = 0.0
    for j in range(d):  # Huge columns take steps that would be lost beside the intercept's.
        step_squared += V[STEP, j] * V[STEP, j]
    t = _line_search(
        state, scales, work.trial, drops, upper_bound, decay, slope, derivative, step_squared
    )
    add_row(V, WEIGHTS, t, V, STEP, 0, d + 1)

    # Rockafellar's test: what the inner problem lacks is small beside the multipliers' move.
    inner_solved = -derivative <= 0.2 * found.squared_move / sigma and found.rows_lag
    for i in range(len(slack)):
        slack[i] -= t * drops[i]
        if inner_solved:
            unclipped = decay * beta[i] + slope * scales[i] * slack[i]
            beta[i] = min(max(unclipped, 0.0), upper_bound)
    inner_steps += 1
    if inner_solved:
        if well_conditioned:  # The easier the inner problem was, the faster σ may grow.
            sigma *= 2.5 if inner_steps > 2 else 6.0
        inner_steps = 0
    return Progress(sigma, steps + 1, inner_steps)


@kernel
def newton(
    rows: Rows,
    index: Array,
    state: RowState,
    V: Array,
    lagrangian: Lagrangian,
    goal: NewtonGoal,
    G: Array | None,
    scratch: Array | None,
) -> tuple[bool, int, float]:
    """Improve w = V[WEIGHTS], β and the slacks in place.

    Row i of `state` is row index[i] of `rows`, and V is (N_VECTORS, d + 1). Give either `G`, a
    block (d + 1, d + 1) for the Hessian, or `scratch` and V[PRECONDITIONER] for conjugate
    gradients. Numba compiles only the branch whose argument is not None.

    Returns whether β proves that no hard margin exists, the steps taken, and the last σ.
    """
    q, scales, d = state.q, lagrangian.scales, rows.d
    work, progress, found = begin(len(index), lagrangian.sigma)
    U = new_block(0 if G is None else d + 1, d + 1)
    churn = np.inf
    well_conditioned = True
    while True:
        found = assess(rows, index, state, V, lagrangian, goal, work, progress, found)
        if found.finished:
            return found.overlap, progress.steps, progress.sigma
        if scratch is not None:
            conjugate_gradient_step(
                rows, index, q, scales, work.free, V, scratch, found.slope, goal.stop, MOST_PRODUCTS
            )
        if G is not None:
            churn = churn if well_conditioned else np.inf
            churn = update_hessian(rows, index, q, scales, work.free, work.was_free, G, churn)
            well_conditioned = cholesky_step(G, U, V, d, found.slope)
        find_drops(rows, index, q, V, work.spare)
        progress = advance(state, V, d, lagrangian, work, progress, found, well_conditioned)


# For large problems Python runs that loop, so that threads can share the direction's work.
find_drops_kernel = kernel(find_drops)


@kernel
def assess_kernel(*arguments: Any) -> tuple:
    return assess(*arguments)[:]


@kernel
def advance_kernel(*arguments: Any) -> tuple:
    return advance(*arguments)[:]
