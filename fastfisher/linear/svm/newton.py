"""Newton's method on as few rows as will do: a sample first, then the rows near the margin."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ...kernels.jit import Array
from ...kernels.svm.certificate import sort_rows
from .problem import Budget, Point, Problem
from .separability import Overlap
from .steps import MOST_FOR_HESSIAN, first_sigma, in_row_space, iterate, iterate_in_row_space

_SAMPLE_STEP = 6
_WILD = 1000  # A round that multiplies the objective by more than this is undone.
_ROWS_PER_FREE = 4  # Near the optimum, a working set is this many times its free rows.


def solve_newton(problem: Problem, point: Point | None, wanted: float, budget: Budget) -> Point:
    """An audited point with a gap of at most `wanted`, unless the budget or rounding prevents it.

    A given `point` is audited, unless only its w is known: then its `beta` is empty.
    """
    n, d = problem.design.matrix.shape
    if in_row_space(n, d):
        return iterate_in_row_space(problem, point, wanted, budget)
    if point is None and n > _SAMPLE_STEP * _few_rows(d):
        point = _from_sample(problem, budget)
    norms, size, is_cold = None, n, point is None
    if point is None:
        point = _cold_start(problem)
    else:
        point.sigma = point.sigma or first_sigma(problem, 5.0)
        if len(point.beta) != n:
            norms = _give_multipliers(problem, point)
        # Ample for the rows that change sides when a sample's solution gives way to the true one.
        support = np.count_nonzero(point.r > -0.1)
        size = max(_few_rows(d), int(4 * np.sqrt(_SAMPLE_STEP * support * (d + 1))))
    # The steps' own estimate of the gap can fall short of the audit's, as with outlying rows.
    for tighter in (1, 1e-2, 1e-4):
        _refine(problem, point, size, norms, wanted * tighter, budget)
        if not max(wanted, 1e-9) < point.gap < 1:
            break
    if point.gap > max(wanted, 1e-6) and not is_cold and budget.left:  # The start was no help.
        cold = _cold_start(problem)
        _refine(problem, cold, n, None, wanted, budget)
        return cold if cold.gap < point.gap else point
    return point


def _cold_start(problem: Problem) -> Point:
    return replace(problem.origin(), sigma=first_sigma(problem, 0.5))


def _few_rows(d: int) -> int:
    """So few rows that choosing among them saves nothing."""
    return 600 + 4 * min(d, MOST_FOR_HESSIAN)


def _give_multipliers(problem: Problem, point: Point) -> Array:
    """Complete a point of which only w is known. Returns the rows' leverages, found on the way."""
    n, promised = len(problem.q), point.objective
    point.beta, point.r, norms = np.zeros(n), np.empty(n), np.empty(n)
    slope = point.sigma / (1 + point.sigma * problem.loss[1])
    problem.audit(point, slope, (norms, problem.design.leverage_frame))
    if promised < point.objective < np.inf and not problem.squared:
        # The worse a sample's solution does on all rows, the softer the start must be.
        point.sigma = min(point.sigma, problem.C / np.sqrt(1 - promised / point.objective))
    return norms.astype(np.float32)


@contextmanager
def _proof_on(rows: Array, n: int, factors: Array | float = 1.0) -> Iterator[None]:
    """A proof of overlap among some rows is one for all."""
    try:
        yield
    except Overlap as overlap:
        beta = np.zeros(n)
        beta[rows] = overlap.beta * factors
        raise Overlap(beta) from None


def _from_sample(problem: Problem, budget: Budget) -> Point:
    """A rough w from every sixth row of each class, or all of a small one, weighted up."""
    q, d = problem.q, problem.design.matrix.d
    picked, factors = np.zeros(len(q), bool), []
    for side in (q < 0, q > 0):
        members = np.flatnonzero(side)
        step = max(1, min(_SAMPLE_STEP, len(members) // min(_few_rows(d), len(q) // 24)))
        picked[members[::step]] = True
        factors.append(len(members) / len(members[::step]))
    del members
    rows = np.flatnonzero(picked)
    factor = np.where(q[rows] > 0, factors[1], factors[0])
    sample = replace(problem, design=problem.design.take(rows), q=q[rows] * factor)
    with _proof_on(rows, len(q), factor):
        # No need to be more exact than the sample is itself.
        point = solve_newton(sample, None, min(0.03, (d + 1) / len(rows)), budget)
    return Point(point.W, np.empty(0), np.empty(0), point.sigma, objective=point.objective)


def _refine(
    problem: Problem, point: Point, size: int, norms: Array | None, wanted: float, budget: Budget
) -> None:
    """Solve on working sets of about `size` rows, until an audit of all rows is satisfied."""
    (n, d), cap = problem.design.matrix.shape, problem.loss[0]
    few, best, nearness, tried = _few_rows(d), np.inf, None, 0
    # The set only grows, unless the gap has halved since it last shrank. So the rounds must end.
    chosen, shrunk_at = np.empty(0, np.intp), np.inf
    while point.gap > wanted and budget.left:
        if 2 * max(size, len(chosen)) >= n or n <= 2 * few:
            # All rows matter for now. A rough solution shows which go on mattering.
            at_once = problem.squared or n <= 2 * few
            goal = wanted if at_once else max(wanted, min(point.gap, 1.0) / 100)
            iterate(problem, point, goal / 2, budget)
            problem.audit(point)
            if goal == wanted or not point.gap <= min(max(goal, 1e-9), shrunk_at / 2):
                return
            size, chosen, nearness = _ROWS_PER_FREE * _n_free(point, cap), chosen[:0], None
            size, shrunk_at = max(few, size), point.gap
            continue

        if norms is None:
            norms = problem.norms(problem.design.leverage_frame).astype(np.float32)
        if nearness is None or point.objective <= best:  # A working set's solution can be wild.
            best, nearness = point.objective, _nearness(point.r, norms)
        chosen = _choose(problem, point, nearness, size, chosen)
        if len(chosen) == tried or 2 * len(chosen) >= n:
            size *= 2
            continue
        (part, inside), tried = problem.restrict(point, chosen), len(chosen)
        inside.gap = max(min(inside.gap, 0.1), wanted)
        with _proof_on(chosen, n):
            _refine(part, inside, len(chosen), norms[chosen], wanted / 2, budget)
        earlier = point.W, point.beta[chosen]
        point.W, point.beta[chosen] = inside.W, inside.beta
        problem.audit(point)
        if point.objective - best > _WILD * abs(best):
            # Nothing among the chosen rows opposed the others' pull. Go back, with more rows.
            size *= 2
            wider = _choose(problem, point, nearness, size, chosen)
            (point.W, point.beta[chosen]), chosen = earlier, wider
            problem.audit(point)
            continue
        if point.gap <= max(2 * inside.gap, wanted):
            return
        if point.gap < 1e-2:
            point.sigma = inside.sigma if point.gap < 1e-5 else np.sqrt(point.sigma * inside.sigma)
        wrong = np.count_nonzero(sort_rows(point.r, point.beta, cap, nearness, -1.0) == 2)
        if point.objective > best and wrong > size / 2:
            size *= 2
        elif point.objective < best and wrong < size / 20 and point.gap < shrunk_at / 2:
            size, chosen = min(size // 2, _ROWS_PER_FREE * _n_free(point, cap)), chosen[:0]
            size, shrunk_at = max(few, size), point.gap
        else:
            size += size // 8


def _n_free(point: Point, cap: float) -> int:
    return int(np.count_nonzero((point.beta > 0) & (point.beta < cap)))


def _nearness(r: Array, norms: Array) -> Array:
    """The squared distance from the margin. Rows on it, to rounding, all tie at zero."""
    nearness = np.abs(r).clip(1e-4, 1e15).astype(np.float32)
    nearness -= np.float32(1e-4)
    nearness *= nearness
    nearness /= norms + np.float32(1e-6)
    return nearness


def _choose(problem: Problem, point: Point, nearness: Array, size: int, kept: Array) -> Array:
    """The free rows, the `size` nearest the margin, those `kept`, and the nearest wrong ones."""
    n, cap = len(nearness), problem.loss[0]
    sample = nearness[:: max(1, size // 500) | 1]
    while True:
        rank = min(size * len(sample) // n, len(sample) - 1)
        kinds = sort_rows(point.r, point.beta, cap, nearness, np.partition(sample, rank)[rank])
        kinds[kept] = 1
        wrong = np.flatnonzero(kinds == 2)
        if len(wrong) > size:
            wrong = wrong[np.argpartition(nearness[wrong], size)[:size]]
        kinds[wrong] = 1
        chosen = np.flatnonzero(kinds == 1)
        if size >= n or _can_balance(problem, point, chosen):
            return chosen
        size *= 2


def _can_balance(problem: Problem, point: Point, chosen: Array) -> bool:
    """Whether the chosen multipliers can make Σ qβ zero, with room to spare."""
    q = problem.q[chosen]
    up, down = np.maximum(q, 0).sum(), np.minimum(q, 0).sum()
    if not problem.has_intercept or problem.loss[0] == np.inf:
        return bool(up and down) or not problem.has_intercept
    needed = (q * point.beta[chosen]).sum() - point.pull[-1]
    return bool(0.98 * down < needed / problem.C < 0.98 * up)
