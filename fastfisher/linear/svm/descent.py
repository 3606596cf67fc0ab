"""Dual coordinate descent, with an audit of all rows whenever the active ones look solved."""

from dataclasses import replace

import numpy as np

from ...kernels.blocks import new_vectors
from ...kernels.jit import Array
from ...kernels.linear.rows import SCALE
from ...kernels.svm.descent import BETA, CURVATURE, WEIGHT, descend
from .problem import Budget, Point, Problem
from .steps import RowSpace, first_sigma, iterate

_INTERCEPT_SHARE = 0.03  # Of the mean squared row. More would slow the other weights down.
_ROUND = 40  # Visits a row between audits, at most.
_BLOCK = 400  # Rows that are solved together when a round has not been enough.
_SETTLED = 0.05  # A row at its bound and this far from the margin starts out inactive.


def solve_descent(
    problem: Problem,
    point: Point | None,
    wanted: float,
    budget: Budget,
    passes: float,
    patient: bool,
) -> Point:
    """An audited point with a gap of at most `wanted`, or the one reached by then.

    It gives up after `passes` visits a row or, unless `patient`, when the gap stops falling.
    """
    n, d = len(problem.q), problem.design.matrix.d
    design, (cap, softness) = problem.design.compact(random_access=True), problem.loss
    if point is None or len(point.beta) != n:
        point = problem.origin()
    norms = np.empty(n)
    pull = problem.pull_of(point, 0.0, (norms, design.frame))[0]

    frame, one = design.frame.copy(), design.frame[SCALE, d]
    norms -= one
    size = frame[SCALE, d] = one * np.sqrt(_INTERCEPT_SHARE * norms.mean() or 1.0)
    state = np.empty((n, 3))
    state[:, BETA], state[:, WEIGHT] = point.beta, problem.q
    state[:, CURVATURE] = np.maximum(np.abs(problem.q) * (norms + size**2) + softness, 1e-300)
    del norms
    W = point.W.copy()
    W[0, :d], W[0, d] = pull[:d], W[0, d] / (size or 1.0)
    rows, index = design.block(0, n, frame)

    active, goal, visits = np.arange(n, dtype=np.int32), wanted / 2, int(passes * n)
    allowance, least, idle, point.gap = min(visits // 2, _ROUND * n), np.inf, 0, np.inf
    while True:
        limits, before = (goal, budget.left, min(allowance, visits)), point.gap
        epochs, made = descend(
            rows, index, state, active, W, frame, d, problem.loss, limits, budget.used, budget.stop
        )
        budget.used, visits = budget.used + epochs, visits - made - n
        drift = np.abs(state[:, BETA] - point.beta) * np.sqrt(state[:, CURVATURE])
        point.W[0], point.W[0, d], point.beta[:] = W[0], W[0, d] * size, state[:, BETA]
        problem.audit(point)
        distance = point.gap * point.objective
        least, idle = (distance, 0) if distance < least / 2 else (least, idle + 1)
        stalled = idle > 6 and not patient
        if point.gap <= wanted or stalled or visits <= 0 or not budget.left or not epochs:
            return point
        if made >= allowance and min(n, d) > _BLOCK and problem.C < np.inf:
            slow = np.argpartition(drift, -_BLOCK)[-_BLOCK:]
            block = replace(
                problem, design=replace(design, frame=frame).take(slow), q=problem.q[slow]
            )
            change = _solve_block(block, state[slow, BETA], point.r[slow], point.objective, budget)
            state[slow, BETA] = point.beta[slow] = (state[slow, BETA] + change).clip(0, cap)
            W[0, : d + 1] += block.combination(block.q * change)
        elif point.gap > before / 3:
            goal /= 3
        beta, r = state[:, BETA], point.r
        settled = ((beta == 0) & (r < -_SETTLED)) | ((beta == cap) & (r > _SETTLED))
        active = np.flatnonzero(~settled).astype(np.int32)


def _solve_block(block: Problem, beta: Array, r: Array, objective: float, budget: Budget) -> Array:
    """The change in β that solves a few rows together, while the others stay as they are.

    One at a time, near copies with opposite labels undo each other's steps almost for ever.
    """
    one = block.design.frame[SCALE, block.design.matrix.d]
    space = RowSpace(block.design.gram() + one**2, intercept=False)
    start = Point(new_vectors(1, space.rank + 1), beta.copy(), r)
    w = start.W[0, : space.rank] = space.vector(np.sign(block.q) * (1 - r))
    others = w - (block.q * beta) @ space.coordinates
    # The mass only sets the scale of the gap.
    fixed = {"fixed_pull": np.append(others, 0.0), "fixed_mass": objective + 2 * abs(others @ w)}
    small = replace(block, design=space.design, **fixed)
    start.sigma = first_sigma(small, 5.0)
    iterate(small, start, 1e-10, Budget(200, budget.stop))
    return start.beta - beta
