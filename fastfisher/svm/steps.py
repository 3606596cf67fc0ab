"""Newton steps on all of a problem's rows, in the space of its features or of its rows."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..inputs.matrix import Matrix
from ..kernels.blocks import as_block, new_block, new_vectors
from ..kernels.svm_newton import FIXED, SPREADS, STEP, TEMPERING, WEIGHTS, newton
from ..kernels.svm_rows import SCALE
from .design import Design
from .problem import Budget, Point, Problem
from .separability import Overlap

MOST_FOR_HESSIAN = 2048  # Features. Beyond, steps come from conjugate gradients.
_MOST_FOR_GRAM = 3000  # Rows of wide data that are solved in their own space.


def in_row_space(n: int, d: int) -> bool:
    return d > 128 and n < d and n <= _MOST_FOR_GRAM


def first_sigma(problem: Problem, per_cap: float) -> float:
    """Rows are free within 1/per_cap of the margin, unless C is so large that this is a cliff."""
    design, iterative = problem.design, problem.design.matrix.d > MOST_FOR_HESSIAN
    spreads = design.spreads * design.tempering if iterative else design.spreads
    size = (float(np.square(spreads[:-1]).sum()) or 1.0) * np.abs(problem.q).mean()
    gentle = (10 if iterative else 1e4) / size
    if problem.squared and 100 * gentle >= problem.C:
        return 1e12 * problem.C  # The loss is smooth already, and needs no multipliers.
    return min(per_cap * problem.C, gentle)


def iterate(problem: Problem, point: Point, wanted: float, budget: Budget) -> None:
    """Improve the point in place. It needs an audit afterwards."""
    n, d = problem.design.matrix.shape
    V = new_vectors(STEP + 1, d + 1)
    V[WEIGHTS], V[SPREADS, : d + 1] = point.W[0], problem.design.spreads
    if problem.fixed_pull is not None:
        V[FIXED, : d + 1] = problem.fixed_pull
    G, shares = new_block(d + 1, d + 1) if d <= MOST_FOR_HESSIAN else None, np.ones(n, np.float32)
    if G is None:
        V[TEMPERING, : d + 1], frame = problem.design.tempering, problem.design.frame.copy()
        frame[SCALE] *= V[TEMPERING]
        if not problem.squared:  # Rows made equally stiff precondition the conjugate gradients.
            norms = problem.norms(frame) + 1e-300
            shares[:] = (norms.mean() / norms).clip(1e-4, 1e4)
    state = problem.q, shares, point.beta, point.r, V, d, G, (*problem.loss, problem.fixed_mass)
    rows, index = problem.design.compact().block(0, n)
    overlap, steps, point.sigma = newton(
        rows, index, *state, point.sigma, (wanted, budget.left), budget.stop
    )
    point.W[0] = V[WEIGHTS]
    budget.used += steps
    if overlap:
        raise Overlap(point.beta)


def iterate_in_row_space(
    problem: Problem, point: Point | None, wanted: float, budget: Budget
) -> Point:
    """Solve wide data in the span of its rows, with coordinates from their Gram matrix."""
    design, n = problem.design, len(problem.q)
    gram = design.gram()
    lengths = np.sqrt(gram.diagonal())
    lengths[lengths == 0] = 1
    factor, pivots, rank, _ = lapack.dpstrf(gram / lengths / lengths[:, None], lower=True)
    pivots, rank = pivots - 1, max(rank, 1)
    factor = np.tril(factor[:, :rank]) * lengths[pivots, None]
    coordinates = np.empty((n, rank))
    coordinates[pivots] = factor
    one = design.spreads[-1]
    frame = as_block(np.array([[*np.zeros(rank), -1], [*np.ones(rank), one]]), new_vectors)
    spreads = np.append(np.full(rank, np.sqrt(gram.trace() / n / rank)), one)
    small = replace(problem, design=Design(Matrix(coordinates), frame, spreads))

    start = small.origin()
    start.sigma = first_sigma(small, 0.5)
    if point is not None and len(point.beta) and point.gap < 0.1:
        start.beta, start.W[0, rank] = point.beta, point.W[0, design.matrix.d]
        start.W[0, :rank], start.sigma = (
            (problem.q * point.beta) @ coordinates,
            first_sigma(small, 50.0),
        )
        small.audit(start)
    iterate(small, start, wanted / 2, budget)

    mix = problem.origin()  # w as a mixture of the pivot rows.
    if gram.any():
        mix.beta[pivots[:rank]] = solve_triangular(
            factor[:rank], start.W[0, :rank], "T", lower=True
        )
    mix.W[0, : design.matrix.d + 1] = replace(problem, q=np.ones(n)).pull_of(mix)[0]
    mix.W[0, design.matrix.d], mix.beta = start.W[0, rank], start.beta
    problem.audit(mix)
    return mix
