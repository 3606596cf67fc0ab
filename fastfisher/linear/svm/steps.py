"""Newton steps on all of a problem's rows, in the space of its features or of its rows."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ...inputs.matrix import Matrix
from ...kernels.blocks import new_block, new_vectors
from ...kernels.jit import Array
from ...kernels.linear.rows import SCALE
from ...kernels.svm.direction import FIXED, SPREADS, STEP, TEMPERING, WEIGHTS
from ...kernels.svm.newton import newton
from ..design import Design
from .problem import Budget, Point, Problem
from .separability import Overlap, seek_overlap

MOST_FOR_HESSIAN = 2048  # Features. Beyond, steps come from conjugate gradients.
_MOST_FOR_GRAM = 3000  # Rows of wide data that are solved in their own space.
_BOUT = 100  # Steps towards a hard margin between searches for a proof that there is none.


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
    work = new_vectors(5, d + 1) if G is None else None
    if G is None:
        V[TEMPERING, : d + 1], frame = problem.design.tempering, problem.design.frame.copy()
        frame[SCALE] *= V[TEMPERING]
        if not problem.squared:  # Rows made equally stiff precondition the conjugate gradients.
            norms = problem.norms(frame) + 1e-300
            shares[:] = (norms.mean() / norms).clip(1e-4, 1e4)
    state = (
        problem.q,
        shares,
        point.beta,
        point.r,
        V,
        d,
        G,
        work,
        (*problem.loss, problem.fixed_mass),
    )
    rows, index = problem.design.compact().block(0, n)
    is_hard = problem.C == np.inf
    for _ in range(10 + d // _BOUT if is_hard else 1):
        most = min(budget.left, _BOUT) if is_hard else budget.left
        overlap, steps, point.sigma = newton(
            rows, index, *state, point.sigma, (wanted, most), budget.stop
        )
        point.W[0] = V[WEIGHTS]
        budget.used += steps
        if overlap:
            raise Overlap(point.beta)
        if is_hard and budget.left and not point.r.max() < 1:
            seek_overlap(problem, point)
        if steps < _BOUT or not budget.left:
            return


class RowSpace:
    """Coordinates for a few rows in their own span, from their Gram matrix."""

    def __init__(self, gram: Array, intercept: bool) -> None:
        lengths = np.sqrt(gram.diagonal())
        lengths[lengths == 0] = 1
        factor, pivots, rank, _ = lapack.dpstrf(gram / lengths / lengths[:, None], lower=True)
        self.rank = max(rank, 1)
        factor = np.tril(factor[:, : self.rank]) * lengths[pivots - 1, None]
        self.coordinates = np.empty(factor.shape)
        self.coordinates[pivots - 1] = factor
        # The pivot rows span the others, and their coordinates are triangular.
        self.pivots, self.triangle = pivots[: self.rank] - 1, factor[: self.rank] + (rank == 0)
        frame = new_vectors(2, self.rank + 1)
        frame[SCALE, : self.rank], frame[:, self.rank] = 1.0, (-1.0, intercept)
        spreads = np.append(np.full(self.rank, np.sqrt(gram.trace() / factor.size)), intercept)
        self.design = Design(Matrix(self.coordinates), frame, spreads)

    def vector(self, scores: Array) -> Array:
        """The vector in the span that gives the rows those scores."""
        return solve_triangular(self.triangle, scores[self.pivots], lower=True, check_finite=False)

    def mixture(self, vector: Array) -> Array:
        """How much of each row makes up that vector."""
        amounts = np.zeros(len(self.coordinates))
        amounts[self.pivots] = solve_triangular(
            self.triangle, vector, "T", lower=True, check_finite=False
        )
        return amounts


def iterate_in_row_space(
    problem: Problem, point: Point | None, wanted: float, budget: Budget
) -> Point:
    """Solve wide data in the span of its rows. The point that comes back is audited."""
    d, space = problem.design.matrix.d, RowSpace(problem.design.gram(), problem.has_intercept)
    small = replace(problem, design=space.design)
    start = small.origin()
    start.sigma = first_sigma(small, 0.5)
    if point is not None and len(point.beta) and point.gap < 0.1:
        start.beta, start.sigma = point.beta, first_sigma(small, 50.0)
        start.W[0, : space.rank + 1] = (
            *((problem.q * point.beta) @ space.coordinates),
            point.W[0, d],
        )
        small.audit(start)
    iterate(small, start, wanted / 2, budget)

    result = problem.origin()
    result.W[0, : d + 1] = problem.combination(space.mixture(start.W[0, : space.rank]))
    result.W[0, d], result.beta = start.W[0, space.rank], start.beta
    problem.audit(result)
    return result
