"""A fit at one C: the two-class problems, solved side by side, and the rule that they make."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...inputs.matrix import raise_out_of_range
from ...inputs.memory import require_memory
from ...kernels.jit import Array
from ...kernels.linear.rows import CENTRE
from ...parallel import interruptible, run_all
from ...rules import LOWEST, LinearRule
from ..budget import UNLIMITED, Budget, new_stop_flag
from .problem import Point, Problem
from .separability import NotSeparableError, Overlap
from .solver import Solution, solve
from .training import Contrast, Training
from .votes import VoteRule

_WORTH_THREADS = 20_000  # Cells a problem. Below, Python's share is too large for threads to help.
_NO_ROWS, _NO_VALUES = np.empty(0, np.intp), np.empty(0)


class Fit(NamedTuple):
    """P two-class problems, solved."""

    rule: LinearRule | VoteRule
    C: float
    multi_class: str
    means: Array  # (K, d)
    n_rows: int
    support: Array  # The rows that any problem rests on.
    duals: Array | csr_array  # αy, (P, len(support)). Sparse where pairs of classes vote.
    objectives: Array  # (P,), like all that follow.
    gaps: Array
    margins: Array
    iterations: Array  # 0 where one side had no rows, so that there was nothing to solve.
    unique: Array  # Whether the answer is proven to be the one optimum, wherever it started.

    @property
    def planes(self) -> LinearRule:
        """One score a problem."""
        return self.rule.planes if isinstance(self.rule, VoteRule) else self.rule

    def duals_by_row(self, number: int) -> Array:
        """One problem's αy, shape (n_rows,)."""
        duals = np.zeros(self.n_rows)
        if isinstance(self.duals, csr_array):
            span = slice(*self.duals.indptr[number : number + 2])
            duals[self.support[self.duals.indices[span]]] = self.duals.data[span]
        else:
            duals[self.support] = self.duals[number]
        return duals


class Start(NamedTuple):
    """A fit of the same classes and columns to begin from."""

    fit: Fit
    rows: Array | None  # rows[i] is the index of our row i in `fit`'s training set, if known.
    saw_test_rows: bool = False  # If so, no trace of it may stay in the answer.


def fit_svm(training: Training, C: float | None, start: Start | None = None) -> Fit:
    """Solve every problem of `training`. A C of None is the automatic one."""
    C = training.automatic_C if C is None else C
    if start is not None and start.fit.multi_class != training.multi_class:
        start = None
    count = training.n_problems
    n, d = training.design.matrix.shape
    require_memory(
        count * (3 * d + 100),
        f"Fitting {count:,} planes in {d:,} features",
        'Use multi_class="ovr".' if training.by_pairs else "Use fewer features.",
    )
    solver = _Solver(training, C, start)
    share = 2 / len(training.present) if training.by_pairs else 1
    cells = share * n * training.design.row_cells
    try:
        if cells < _WORTH_THREADS:
            solutions = [solver.solve(number) for number in range(count)]
        else:
            work = 2000 * cells * count
            solutions = interruptible(lambda: run_all(solver.solve, range(count)), work)
    finally:
        solver.stop[0] = True
    return _assemble(training, C, solutions)


class _Solver:
    """Solves the problems of one fit, by their numbers, until `stop[0]` is set."""

    def __init__(self, training: Training, C: float, start: Start | None) -> None:
        self.training = training
        self.start = start
        self.stop = new_stop_flag()
        # The solvers weigh the columns against the intercept's 1, so tiny units are magnified.
        # The problem stays the same: with rows √gain times as long, C is gain times as small.
        self.gain = 4.0 ** int(np.log2(max(min(C, training.automatic_C), 1)) / 2)
        self.design = training.design.magnified(np.sqrt(self.gain))
        self.C = C / self.gain

    def solve(self, number: int) -> Solution:
        """The solution in X's units, with its support as rows of the training data."""
        training = self.training
        contrast = training.contrasts[number]
        if self.stop[0] or not _has_both_sides(training, contrast):
            return _constant_solution(training, contrast)
        positions = training.positions(contrast)
        problem = self._problem(contrast, positions)
        index = positions  # In the training data. None for all of them.
        if training.kept is not None:
            index = training.kept if positions is None else training.kept[positions]
        try:
            with np.errstate(all="ignore"):  # Overflow shows in the gap.
                solution = self._solve_warm(problem, number, index) or self._solve_from(
                    problem, None
                )
        except Overlap as overlap:
            raise _not_separable(training, contrast, problem, index, overlap.beta) from None
        if index is not None:
            solution = solution._replace(support=index[solution.support])
        if self.gain == 1:
            return solution
        return solution._replace(
            duals=solution.duals * self.gain,
            objective=solution.objective * self.gain,
            margin=solution.margin / np.sqrt(self.gain),
        )

    def _problem(self, contrast: Contrast, positions: Array | None) -> Problem:
        training = self.training
        is_soft = self.C < np.inf
        chosen = slice(None) if positions is None else positions
        q = (training.codes[chosen] == contrast.positive) * 2.0 - 1.0
        if len(training.weights) and is_soft:
            q *= training.weights[chosen]
        design = self.design if positions is None else self.design.take(positions).compact()
        return Problem(design, q, self.C, training.settings.squared and is_soft)

    def _solve_from(self, problem: Problem, point: Point | None) -> Solution:
        settings = self.training.settings
        budget = Budget(settings.max_iter or UNLIMITED, self.stop)
        return solve(problem, point, settings.solver, settings.tol, budget)

    def _solve_warm(self, problem: Problem, number: int, index: Array | None) -> Solution | None:
        """None if there is no start, or if one that saw the test rows may have left a trace."""
        if self.start is None:
            return None
        fit, start_index, saw_test_rows = self.start
        if not fit.iterations[number] or (saw_test_rows and not fit.unique[number]):
            return None
        W = self.design.weights(fit.planes.coef[number], fit.planes.intercept[number])
        point = Point.from_weights(W)
        if start_index is not None:
            duals = fit.duals_by_row(number)[start_index if index is None else start_index[index]]
            beta = (duals / (self.gain * problem.q)).clip(0, problem.upper_bound)
            point = Point(W, beta, np.empty(len(beta)))
        solution = self._solve_from(problem, point)
        return None if saw_test_rows and not solution.unique else solution


def _has_both_sides(training: Training, contrast: Contrast) -> bool:
    if not training.present[contrast.positive] or training.n_present == 1:
        return False
    return contrast.negative is None or bool(training.present[contrast.negative])


def _constant_solution(training: Training, contrast: Contrast) -> Solution:
    """With rows on one side at most, w = 0 and an intercept of ±1 cost nothing."""
    offset = float(training.present[contrast.positive])
    if contrast.negative is not None:
        offset -= float(training.present[contrast.negative])
    elif not offset:
        offset = LOWEST
    coef = np.zeros(training.data.matrix.d)
    return Solution(coef, offset, _NO_ROWS, _NO_VALUES, 0.0, 0.0, np.inf, 0, True)


def _not_separable(
    training: Training, contrast: Contrast, problem: Problem, index: Array | None, beta: Array
) -> NotSeparableError:
    for side in (problem.q > 0, problem.q < 0) if problem.has_intercept else (problem.q != 0,):
        beta[side] /= beta[side].sum()
    weights = np.zeros(training.data.matrix.n)
    weights[slice(None) if index is None else index] = beta
    plane = "plane" if problem.has_intercept else "plane through the origin"
    return NotSeparableError(
        f"There is no hard margin: no {plane} separates "
        f"{contrast.describe(training.data.classes)}. The error's `weights` prove it. "
        "Use a finite C.",
        weights,
    )


def _assemble(training: Training, C: float, solutions: list[Solution]) -> Fit:
    n, d = training.data.matrix.shape
    coef = np.array([solution.coef for solution in solutions])
    if not np.isfinite(coef).all():
        raise_out_of_range("X")
    offsets = np.array([solution.offset for solution in solutions])
    planes = LinearRule(coef, training.design.scaling[CENTRE, :d].copy(), offsets)
    support, duals = _merge_supports(solutions, n, sparse=training.by_pairs)
    return Fit(
        rule=VoteRule(planes, training.present) if training.by_pairs else planes,
        C=C,
        multi_class=training.multi_class,
        means=training.means,
        n_rows=n,
        support=support,
        duals=duals,
        objectives=np.array([solution.objective for solution in solutions]),
        gaps=np.array([solution.gap for solution in solutions]),
        margins=np.array([solution.margin for solution in solutions]),
        iterations=np.array([solution.iterations for solution in solutions]),
        unique=np.array([solution.unique for solution in solutions]),
    )


def _merge_supports(
    solutions: list[Solution], n_rows: int, sparse: bool
) -> tuple[Array, Array | csr_array]:
    """The rows that any problem rests on, and each problem's duals on them."""
    if len(solutions) == 1:
        return solutions[0].support, solutions[0].duals[None]
    used = np.zeros(n_rows, bool)
    for solution in solutions:
        used[solution.support] = True
    support = np.flatnonzero(used)
    places = np.cumsum(used) - 1
    shape = len(solutions), len(support)
    if sparse:
        values = np.concatenate([solution.duals for solution in solutions])
        columns = places[np.concatenate([solution.support for solution in solutions])]
        starts = np.cumsum([0, *(len(solution.support) for solution in solutions)])
        return support, csr_array((values, columns, starts), shape)
    require_memory(shape[0] * shape[1], f"dual_coef_, of shape {shape},", "Use LDA.")
    duals = np.zeros(shape)
    for row, solution in zip(duals, solutions, strict=True):
        row[places[solution.support]] = solution.duals
    return support, duals
