"""Newton steps on all of a problem's rows, in the space of its features or of its rows."""

from dataclasses import replace

import numpy as np

from ...kernels.blocks import new_block, new_vectors
from ...kernels.jit import Array
from ...kernels.linear.direction import N_SCRATCH_VECTORS, PRECONDITIONER
from ...kernels.linear.rows import SCALE
from ...kernels.svm.certificate import RowState
from ...kernels.svm.newton import (
    FIXED_SUM,
    N_VECTORS,
    SPREADS,
    WEIGHTS,
    Lagrangian,
    NewtonGoal,
    newton,
)
from ..budget import Budget
from ..row_space import RowSpace
from .problem import Point, Problem
from .separability import Overlap, seek_overlap

MOST_FOR_HESSIAN = 2048  # Features. Beyond, steps come from conjugate gradients.
_STEPS_PER_ROUND = (
    100  # Steps towards a hard margin between searches for a proof that there is none.
)


def first_sigma(problem: Problem, per_C: float) -> float:
    """The first penalty σ = per_C·C, capped by the data's scale to keep the Hessian well posed."""
    design = problem.design
    is_iterative = design.matrix.d > MOST_FOR_HESSIAN
    spreads = design.spreads * design.preconditioner if is_iterative else design.spreads
    data_scale = (float(np.square(spreads[:-1]).sum()) or 1.0) * np.abs(problem.q).mean()
    ceiling = (10 if is_iterative else 1e4) / data_scale
    if problem.squared and 100 * ceiling >= problem.C:
        return 1e12 * problem.C  # The loss is smooth already, and needs no multipliers.
    return min(per_C * problem.C, ceiling)


def _equalizing_scales(problem: Problem) -> Array:
    """Factors on σ that give each row the same curvature, which helps conjugate gradients. (n,)"""
    scaling = problem.design.scaling.copy()
    scaling[SCALE, : problem.design.matrix.d + 1] *= problem.design.preconditioner
    norms = problem.squared_norms(scaling) + 1e-300
    return (norms.mean() / norms).clip(1e-4, 1e4)


def iterate(problem: Problem, point: Point, wanted: float, budget: Budget) -> None:
    """Improve the point in place. That leaves it uncertified."""
    design = problem.design
    n, d = design.matrix.shape
    V = new_vectors(N_VECTORS, d + 1)
    V[WEIGHTS] = point.W[0]
    V[SPREADS, : d + 1] = design.spreads
    if problem.fixed_sum is not None:
        V[FIXED_SUM, : d + 1] = problem.fixed_sum
    scales = np.ones(n, np.float32)
    G = scratch = None
    if d <= MOST_FOR_HESSIAN:
        G = new_block(d + 1, d + 1)
    else:
        scratch = new_vectors(N_SCRATCH_VECTORS, d + 1)
        V[PRECONDITIONER, : d + 1] = design.preconditioner
        if not problem.squared:
            scales[:] = _equalizing_scales(problem)
    rows, index = design.compact().block(0, n)
    state = RowState(problem.q, point.beta, point.slack)
    is_hard = problem.C == np.inf
    for _ in range(10 + d // _STEPS_PER_ROUND if is_hard else 1):
        lagrangian = Lagrangian(problem.loss, point.sigma, scales, problem.fixed_mass)
        goal = NewtonGoal(
            wanted, min(budget.left, _STEPS_PER_ROUND) if is_hard else budget.left, budget.stop
        )
        overlap, steps, point.sigma = newton(rows, index, state, V, lagrangian, goal, G, scratch)
        point.W[0] = V[WEIGHTS]
        budget.used += steps
        if overlap:
            raise Overlap(point.beta)
        if is_hard and budget.left and not point.slack.max() < 1:
            seek_overlap(problem, point)
        if steps < _STEPS_PER_ROUND or not budget.left:
            return


def iterate_in_row_space(
    problem: Problem, point: Point | None, wanted: float, budget: Budget
) -> Point:
    """Solve wide data in the span of its rows. The point that comes back is certified."""
    d = problem.design.matrix.d
    space = RowSpace(problem.design.gram(), problem.has_intercept)
    reduced = replace(problem, design=space.design)
    start = reduced.origin()
    start.sigma = first_sigma(reduced, 0.5)
    if point is not None and point.has_multipliers and point.gap < 0.1:
        start.beta = point.beta
        start.sigma = first_sigma(reduced, 50.0)
        start.W[0, : space.rank] = (problem.q * point.beta) @ space.coordinates
        start.W[0, space.rank] = point.W[0, d]
        reduced.update_duality_gap(start)
    iterate(reduced, start, wanted / 2, budget)

    result = problem.origin()
    result.W[0, : d + 1] = problem.combination(space.mixture(start.W[0, : space.rank]))
    result.W[0, d] = start.W[0, space.rank]
    result.beta = start.beta
    problem.update_duality_gap(result)
    return result
