"""Small two-class problems, each from its rows to a finished and certified solution.

The notation is that of `certificate`, and the rules are those of `finishing`.
"""

from typing import NamedTuple

import numpy as np

from ..blocks import clear, new_block, new_vectors, scale_row
from ..jit import Array, helper, kernel
from ..linear.rows import CENTRE, SCALE, DenseRows
from .certificate import Loss, RowState, duality_gap_sums, intercept_range, rebalance
from .finishing import (
    COLD_SIGMA,
    EXACT,
    INTERCEPT_DIGITS,
    WARM_SIGMA,
    first_sigma,
    has_intercept_range,
    intercept_shift,
    is_noise,
    is_worse,
    margin_divisor,
    must_clear_margin,
    objective_and_gap,
    pins_intercept,
    pins_weights,
    score_size,
)
from .newton import N_VECTORS, SPREADS, WEIGHTS, Lagrangian, NewtonGoal, newton

# What a start gives.
NOTHING, ONLY_WEIGHTS, WEIGHTS_AND_MULTIPLIERS = range(3)

# The stages, each of which is certified. Steps go on all rows until it shows which matter, then on
# those, and on all again only if that was not enough.
_START, _ROUGH, _NEAR, _NEAR_AGAIN, _ALL, _CLEAR_MARGIN, _CENTRE_INTERCEPT, _DROP_NOISE = range(8)
_ROUGH_GAP = 0.3
_FAR = 0.4  # A row this far beyond the margin, with β = 0, is left out.
_WORTH_LEAVING_OUT = 200  # Rows.


class Problems(NamedTuple):
    """P problems, end to end. Problem p has the entries starts[p] : starts[p + 1]."""

    row_index: Array  # (entries,)
    q: Array  # (entries,)
    starts: Array  # (P + 1,)
    spreads: Array  # (d + 1,), each entry's typical size in x̃. The last is 0 for no intercept.
    C: float
    squared: bool


class Solutions(NamedTuple):
    """P solutions. The first two fields hold the starts beforehand, or zeros."""

    W: Array  # A block (P, d + 1): w, and last the intercept.
    beta: Array  # (entries,)
    objectives: Array  # (P,), like all that follow.
    gaps: Array  # Relative. Infinite where nothing is proven.
    margins: Array
    iterations: Array
    unique: Array


@helper
def new_solutions(n_problems: int, n_entries: int, d: int) -> Solutions:
    return Solutions(
        new_vectors(n_problems, d + 1),
        np.zeros(n_entries),
        np.zeros(n_problems),
        np.zeros(n_problems),
        np.zeros(n_problems),
        np.zeros(n_problems, np.intp),
        np.zeros(n_problems, np.bool_),
    )


@kernel
def solve_small(
    rows: DenseRows, problems: Problems, given: int, max_steps: int, stop: Array, out: Solutions
) -> None:
    """Solve each problem to rounding, from what is `given` in `out`.

    A gap that is more than rounding marks a failure, such as classes that overlap under a hard
    margin. Such a problem is for the general solver. Each call of `newton` or of the certificate
    stands once, in a loop over the stages, since every further call would be compiled again.
    """
    spreads, C, squared = problems.spreads, problems.C, problems.squared
    d = rows.d
    width = d + 1
    has_intercept = spreads[d] != 0
    loss = Loss(np.inf, 0.5 / C) if squared else Loss(C, 0.0)
    intercept_may_move = has_intercept_range(C, squared, has_intercept)
    V, G, W = new_block(N_VECTORS, width), new_block(width, width), new_vectors(1, width)
    variance = 0.0
    for j in range(d):
        variance += spreads[j] * spreads[j]

    for p in range(len(problems.starts) - 1):
        first, last = problems.starts[p], problems.starts[p + 1]
        index = problems.row_index[first:last]
        q, beta = problems.q[first:last], out.beta[first:last]
        m = len(index)
        slack, scales = np.empty(m), np.empty(m, np.float32)
        state = RowState(q, beta, slack)
        chosen, chosen_index = np.empty(m, np.intp), np.empty(m, np.intp)
        chosen_q, chosen_beta, chosen_slack = np.empty(m), np.empty(m), np.empty(m)
        leaves_out = m > _WORTH_LEAVING_OUT and not squared and C < np.inf
        total_weight = 0.0
        for i in range(m):
            slack[i] = scales[i] = 1.0
            total_weight += abs(q[i])
        per_C = COLD_SIGMA if given == NOTHING else WARM_SIGMA
        sigma = first_sigma(per_C, C, squared, variance, total_weight / m, False)
        objective = gap = np.inf
        w_squared = largest_beta = 0.0
        steps = 0

        # out.W[p] is the solution so far, and W[0] what the stage makes of it.
        for stage in range(_START if given != NOTHING else _ROUGH, _DROP_NOISE + 1):
            _copy_row(W, 0, out.W, p, width)
            slope, gap_before = 0.0, np.inf
            if stage == _START:
                if given == ONLY_WEIGHTS:
                    slope = sigma / (1 + sigma * loss.dual_ridge)
            elif stage <= _ALL:
                wanted = _ROUGH_GAP if stage == _ROUGH else EXACT
                if gap <= wanted or steps >= max_steps or not (stage == _ALL or leaves_out):
                    continue
                takes_all = not _ROUGH < stage < _ALL
                n = 0
                for i in range(m):
                    chosen[n], chosen_index[n] = i, index[i]
                    chosen_q[n], chosen_beta[n], chosen_slack[n] = q[i], beta[i], slack[i]
                    n += takes_all | (beta[i] > 0) | (slack[i] > -_FAR)
                if n == 0:
                    continue
                clear(V)
                for j in range(width):
                    V[WEIGHTS, j], V[SPREADS, j] = W[0, j], spreads[j]
                part = RowState(chosen_q[:n], chosen_beta[:n], chosen_slack[:n])
                lagrangian = Lagrangian(loss, sigma, scales[:n], 0.0)
                goal = NewtonGoal(wanted / 2, max_steps - steps, stop)
                _, taken, last_sigma = newton(
                    rows, chosen_index[:n], part, V, lagrangian, goal, G, None
                )
                steps += taken
                sigma = last_sigma if stage == _ROUGH else sigma
                for i in range(n):
                    beta[chosen[i]] = chosen_beta[i]
                _copy_row(W, 0, V, WEIGHTS, width)
            elif stage == _CLEAR_MARGIN:
                if squared or not must_clear_margin(C, m, d, objective):
                    continue
                worst_slack = size = 0.0
                for i in range(m):
                    worst_slack = max(worst_slack, slack[i] if beta[i] < C else 0.0)
                for j in range(width):
                    centre = rows.scaling[CENTRE, j] * rows.scaling[SCALE, j]
                    size += score_size(W[0, j], centre, spreads[j])
                scale_row(W, 0, 1 / margin_divisor(C, worst_slack, size), width)
                gap_before = gap if C < np.inf else np.inf
            elif stage == _CENTRE_INTERCEPT:
                if not intercept_may_move:
                    continue
                low, high = intercept_range(q, beta, slack, C)
                shift = intercept_shift(C, low, high, largest_beta)
                if shift == 0:
                    continue
                W[0, d] += shift
            else:
                score_spread, all_noise = 0.0, True
                for j in range(d):
                    score_spread += abs(W[0, j]) * spreads[j]
                for j in range(d):
                    all_noise &= is_noise(W[0, j], spreads[j], score_spread, objective)
                if not all_noise:
                    continue
                scale_row(W, 0, 0.0, width)
                W[0, d] = round(out.W[p, d], INTERCEPT_DIGITS)
                gap_before = gap

            while True:  # A second time only to undo the stage.
                if has_intercept:
                    rebalance(q, beta, loss.upper_bound)
                weighted_sum, total_loss, row_gaps = duality_gap_sums(
                    rows, index, state, W, loss, slope, slack[:0], rows.scaling
                )
                w_squared = mismatch = largest_beta = 0.0
                worst_slack = -np.inf
                for j in range(d):
                    w_squared += W[0, j] * W[0, j]
                    mismatch += (W[0, j] - weighted_sum[j]) * (W[0, j] - weighted_sum[j])
                for i in range(m):
                    worst_slack = max(worst_slack, slack[i])
                    largest_beta = max(largest_beta, beta[i])
                imbalance = weighted_sum[d]
                objective, gap = objective_and_gap(
                    C, w_squared, W[0, d], total_loss, row_gaps, mismatch, imbalance, worst_slack
                )
                if not is_worse(gap, gap_before):
                    break
                _copy_row(W, 0, out.W, p, width)
                gap_before = np.inf
            _copy_row(out.W, p, W, 0, width)
            if slope > 0:  # Multipliers made from the slacks are not balanced, so prove nothing.
                gap = np.inf

        is_pinned = not intercept_may_move
        for i in range(m):
            is_pinned |= pins_intercept(C, beta[i], largest_beta)
        out.objectives[p] = objective
        out.gaps[p] = gap
        out.margins[p] = 2 / np.sqrt(w_squared)
        out.iterations[p] = max(steps, 1)
        out.unique[p] = is_pinned and pins_weights(gap, objective, np.sqrt(w_squared))


@helper
def _copy_row(A: Array, i: int, B: Array, k: int, width: int) -> None:
    for j in range(width):
        A[i, j] = B[k, j]
