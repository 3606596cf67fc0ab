"""Dual coordinate descent, with an audit of all rows whenever the active ones look solved."""

import numpy as np

from ..kernels.svm_descent import BETA, CURVATURE, WEIGHT, descend
from ..kernels.svm_rows import SCALE
from .problem import Budget, Point, Problem

_INTERCEPT_SHARE = 0.03  # Of the mean squared row. More would slow the other weights down.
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

    It gives up after `passes` visits a row, or, unless `patient`, once a third of them has shown
    that they will not do.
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
    allowance = visits // 3
    while True:
        limits = goal, budget.left, min(allowance, visits)
        epochs, made = descend(
            rows, index, state, active, W, frame, d, problem.loss, limits, budget.used, budget.stop
        )
        budget.used, visits, before = budget.used + epochs, visits - made - n, point.gap
        point.W[0], point.W[0, d], point.beta[:] = W[0], W[0, d] * size, state[:, BETA]
        problem.audit(point)
        hopeless = made >= allowance and point.gap > np.sqrt(wanted) and not patient
        if point.gap <= wanted or hopeless or visits <= 0 or not budget.left or not epochs:
            return point
        if point.gap > before / 3:
            goal /= 3
        beta, r = state[:, BETA], point.r
        settled = ((beta == 0) & (r < -_SETTLED)) | ((beta == cap) & (r > _SETTLED))
        active = np.flatnonzero(~settled).astype(np.int32)
