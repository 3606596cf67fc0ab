"""From labelled rows to one two-class problem a class, solved side by side."""

from typing import Any

import numpy as np

from ..inputs.memory import require_memory
from ..inputs.parameters import (
    by_class,
    check_choice,
    check_count,
    check_flag,
    check_number,
    is_mapping,
)
from ..inputs.training import TrainingData, require_two_classes
from ..kernels.jit import Array
from ..parallel import interruptible, run_all
from ..rules import LOWEST
from ..statistics.gather import gather
from .design import Design
from .problem import Budget, Point, Problem
from .separability import NotSeparableError, Overlap
from .solver import Solution, solve


class Training:
    """The part of a fit that does not depend on C: the rows that have weight, and their design."""

    def __init__(self, model: Any, data: TrainingData) -> None:
        intercept = check_flag("fit_intercept", model.fit_intercept)
        standardize = check_flag("standardize", model.standardize)
        stats = gather(data, "diagonal")
        self.data, self.means, self.codes = data, stats.means, data.codes
        self.weights, self.kept = row_weights(model.class_weight, data, stats.counts), None
        self.present = (
            stats.counts * _class_weights(model.class_weight, data.classes, stats.counts) > 0
        )
        require_two_classes(data.classes, self.present)
        self.design = Design.of(data.matrix, stats, intercept, standardize)
        if len(self.weights) and not self.weights.all():
            self.kept = np.flatnonzero(self.weights > 0)
            self.design = self.design.take(self.kept)
            self.codes, self.weights = self.codes[self.kept], self.weights[self.kept]
        if self.design.matrix.n * data.matrix.d <= 2**20:
            self.design = self.design.compact()

    def solve(self, C: Any, model: Any, start: Any, rows: Array | None) -> list[Solution]:
        C = check_number("C", C, 0, np.inf, "(]")
        squared = check_choice("loss", model.loss, ("hinge", "squared_hinge")) != "hinge"
        solver = check_choice("solver", model.solver, ("auto", "cd", "newton"))
        tol = check_number("tol", model.tol, 0, np.inf, "[)")
        most = 2**62 if model.max_iter is None else check_count("max_iter", model.max_iter)
        classes, (n, d) = self.data.classes, (self.design.matrix.n, self.design.matrix.d)
        stop = np.zeros(1, bool)

        def fit_one(number: int) -> Solution:
            k = 1 if len(classes) == 2 else number
            if not self.present[k] or stop[0]:
                return Solution(
                    np.zeros(d), LOWEST, np.empty(0, np.intp), np.empty(0), 0, 0, np.inf, 0
                )
            q = (self.codes == k) * 2.0 - 1.0
            if len(self.weights) and C < np.inf:
                q *= self.weights
            problem = Problem(self.design, q, C, squared and C < np.inf)
            point = None if start is None else self._warm_point(problem, start, number, rows)
            try:
                with np.errstate(all="ignore"):  # Overflow shows in the gap.
                    return solve(problem, point, solver, tol, Budget(most, stop))
            except Overlap as overlap:
                raise self._not_separable(problem, overlap.beta, k) from None

        numbers = range(1 if len(classes) == 2 else len(classes))
        cells = n * self.design.row_cells * len(numbers)
        try:
            if cells < 20_000 * len(numbers):  # Python's share is too large for threads to help.
                return [fit_one(number) for number in numbers]
            return interruptible(lambda: run_all(fit_one, numbers), 2000 * cells)
        finally:
            stop[0] = True

    def _warm_point(
        self, problem: Problem, start: Any, number: int, rows: Array | None
    ) -> Point | None:
        if start.intercept_[number] == LOWEST:
            return None
        W = self.design.weights(start.coef_[number], start.intercept_[number])
        if rows is None:
            return Point(W, np.empty(0), np.empty(0))
        duals = np.zeros(start._n_rows)
        duals[start.support_] = start.dual_coef_[number]
        beta = duals[rows if self.kept is None else rows[self.kept]] / problem.q
        return Point(W, beta.clip(0, problem.loss[0]), np.empty(len(beta)))

    def _not_separable(self, problem: Problem, beta: Array, k: int) -> NotSeparableError:
        for side in (problem.q > 0, problem.q < 0) if problem.has_intercept else (problem.q != 0,):
            beta[side] /= beta[side].sum()
        weights = np.zeros(self.data.matrix.n)
        weights[slice(None) if self.kept is None else self.kept] = beta
        labels = self.data.classes.tolist()
        others = f"class {labels[0]!r}" if len(labels) == 2 else "the rest"
        plane = "plane" if problem.has_intercept else "plane through the origin"
        return NotSeparableError(
            f"There is no hard margin: no {plane} separates class {labels[k]!r} from {others}. "
            "The error's `weights` prove it. Use a finite C.",
            weights,
        )

    def merge_supports(self, solutions: list[Solution]) -> tuple[Array, Array]:
        """The rows that any problem rests on, and each problem's duals on them."""
        if len(solutions) == 1:
            support, duals = solutions[0].support, solutions[0].duals[None]
        else:
            used = np.zeros(len(self.codes), bool)
            for solution in solutions:
                used[solution.support] = True
            support, places = np.flatnonzero(used), np.cumsum(used) - 1
            shape = len(solutions), len(support)
            require_memory(shape[0] * shape[1], f"dual_coef_, of shape {shape},", "Use LDA.")
            duals = np.zeros(shape)
            for row, solution in zip(duals, solutions, strict=True):
                row[places[solution.support]] = solution.duals
        return support if self.kept is None else self.kept[support], duals


def row_weights(class_weight: Any, data: TrainingData, counts: Array) -> Array:
    """What each row's C is multiplied by; empty if by one."""
    if class_weight is None:
        return data.weights
    by_row = _class_weights(class_weight, data.classes, counts)[data.codes]
    return by_row * data.weights if len(data.weights) else by_row


def _class_weights(class_weight: Any, classes: Array, counts: Array) -> Array:
    if class_weight is None:
        return np.ones(len(classes))
    if is_mapping(class_weight):
        return by_class("class_weight", class_weight, classes, default=1.0)
    check_choice("class_weight", class_weight, ("balanced",), "a mapping from label to number")
    each = counts.sum() / max(np.count_nonzero(counts), 1)
    return np.divide(each, counts, out=np.zeros(len(counts)), where=counts > 0)
