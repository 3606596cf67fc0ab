"""Proximal Newton steps on a working set of features, to a proven gap at each alpha."""

from itertools import pairwise
from math import exp, log
from typing import NamedTuple

import numpy as np

from ...kernels.jit import Array
from ...kernels.lasso.certificate import Features, gradient_norms, lower_bound, penalty_value
from ...kernels.lasso.descent import Penalty
from ...kernels.lasso.models import extrapolate
from ...kernels.lasso.passes import FISHER, LOGISTIC, SQUARED_HINGE, RowTerms
from ...kernels.linear.rows import SCALE
from ..design import inner
from ..weighted_rows import WeightedRows
from .columns import Columns, DenseColumns, SparseColumns
from .quadratics import ColumnQuadratic, GramQuadratic, suits_gram

LOSSES = {"logistic": LOGISTIC, "squared_hinge": SQUARED_HINGE, "fisher": FISHER}

_FEW_WEIGHTS = 64  # With no more than these, every feature is in the working set.
_LEAST_GROWTH = 32  # Features that may join the working set at once, or as many as are in use.
_LOOK_AHEAD = 0.8  # A Gram matrix takes in the features whose gradient is this share of l1.
_ROUNDING = 1e-13  # Of the objective, relative.
_PATIENCE = 12  # Steps that lower neither the objective nor the gap before rounding is blamed.
_MOST_STEPS = 2000


class PathPoint(NamedTuple):
    """The solution at one alpha, which uses m features."""

    alpha: float
    features: Array  # (m,), rising.
    coef: Array  # (1 or K, m), in X's units.
    intercept: Array  # (1 or K,)
    objective: float
    gap: float  # Relative to the objective, and proven.


class _Solved(NamedTuple):
    """A point in the solver's units."""

    log_alpha: float
    features: Array  # (m,)
    W: Array  # (m + 1, outputs), with the intercept last.


class _State(NamedTuple):
    """Weights on the m features of the working set, and what a pass found there."""

    W: Array  # (m + 1, outputs), with the intercept last.
    sums: Array
    G: Array  # (m + 1, outputs)


class PathSolver:
    """Solves at any alphas, each from the nearest that it has solved.

    It works on centred columns of unit variance, whatever the penalty's units, and on the classes
    that have weight. `largest_alpha` is the least alpha that keeps no feature.
    """

    def __init__(self, rows: WeightedRows, loss: str, l1_ratio: float, tol: float) -> None:
        self.l1_ratio, self.tol = l1_ratio, tol
        self._loss = LOSSES[loss]
        matrix, is_binary = rows.design.matrix, len(rows.classes) == 2
        shares = rows.class_totals / rows.class_totals.sum()
        self._outputs = np.array([0]) if is_binary else np.flatnonzero(rows.present)
        self._shares = shares[1:] if is_binary else shares[rows.present]
        self._rarest = float(shares[rows.present].min())
        self._null_intercept = _null_intercept(self._loss, shares)
        self._centre = np.einsum("k,kj", shares, rows.means)
        self.largest_alpha = self._null_objective = 0.0
        if rows.n_present == 1:
            return

        varies = rows.variances > 0
        spreads = np.sqrt(np.where(varies, rows.variances, 1.0))
        self._scale = varies * rows.design.scaling[SCALE, : matrix.d] / spreads
        kind = SparseColumns if matrix.sparse else DenseColumns
        self._columns: Columns = kind(matrix, self._centre, self._scale)
        codes = rows.codes if is_binary else (np.cumsum(rows.present) - 1)[rows.codes]
        weights = rows.weights / rows.weights.sum() if len(rows.weights) else None
        shape = (len(self._outputs), matrix.n)
        self._terms = RowTerms(
            self._loss,
            codes.astype(np.int32),
            np.full(matrix.n, 1 / matrix.n) if weights is None else weights,
            np.empty(shape),
            np.empty(shape),
        )

        self._columns.select(np.empty(0, np.intp))
        self._state = self._evaluate(self._null_intercept[None, self._outputs].copy())
        self._null_objective = float(self._state.sums[0])
        self._gradient = self._columns.gradient(self._terms.slopes)
        self._all = Features(1 / spreads, self._gradient)
        self._norms = gradient_norms(self._gradient, self._all.units)
        self.largest_alpha = float(self._norms.max()) / l1_ratio
        self._solved: list[_Solved] = []
        self._least_log_alpha = np.inf
        self._trail: list[_Solved] = []  # The last few, in order. The state is the last one's.
        if self.largest_alpha > 0:
            self._select(self._columns.features)
            self._record(self.largest_alpha)

    def solve(self, alpha: float) -> PathPoint:
        """Its gap is above `tol` only where rounding allows no better proof."""
        if alpha >= self.largest_alpha:
            intercept = self._null_intercept.copy()
            nothing = np.empty(0, np.intp), np.empty((len(intercept), 0))
            return PathPoint(alpha, *nothing, intercept, self._null_objective, 0.0)
        self._l1, self._l2 = alpha * self.l1_ratio, alpha * (1 - self.l1_ratio)
        self._go_near(log(alpha))
        # The strong rule: a gradient seldom changes faster than l1 does.
        before = exp(self._trail[-1].log_alpha) * self.l1_ratio
        is_far = before > 1.5 * self._l1
        self._admit(self._l1 if is_far else min(2 * self._l1 - before, self._l1))
        self._extrapolate(log(alpha))
        goal = max(self.tol, 0.1) if is_far else self.tol
        while True:
            gap = self._improve(goal)
            if len(self._columns.features) < self._columns.d:
                self._look_at_all()
                gap = self._gap(self._gradient, self._all)
            if gap <= self.tol:
                break
            if self._admit(self._l1):
                goal = max(self.tol, 0.1 * gap) if is_far else self.tol
            elif goal > self.tol / 100:
                goal = min(self.tol, goal / 4)
            else:
                break
        return self._point(alpha, self._record(alpha), gap)

    def _evaluate(self, W: Array) -> _State:
        """One pass. It leaves the rows' slopes and curvatures at W."""
        return _State(W, *self._columns.evaluate(W, self._terms))

    def _look_at_all(self) -> None:
        self._gradient = self._columns.gradient(self._terms.slopes)
        self._norms = gradient_norms(self._gradient, self._all.units)

    def _objective(self, state: _State) -> float:
        return float(state.sums[0]) + penalty_value(
            state.W, self._working.units, self._l1, self._l2
        )

    def _gap(self, G: Array, features: Features) -> float:
        """The state's relative gap, in the problem that has only those features."""
        W, sums, working_gradient = state = self._state
        along = inner(W.ravel(), working_gradient.ravel())
        bound = lower_bound(
            self._loss, sums, self._shares, along, W[-1], G, features, self._l1, self._l2
        )
        return max(1 - bound / self._objective(state), 0.0)

    def _select(self, features: Array) -> None:
        self._columns.select(features)
        self._working = Features(self._all.units[features], self._all.null_gradient[features])
        self._units = np.append(self._working.units, 0.0)
        self._quadratic: GramQuadratic | ColumnQuadratic | None = None

    def _spread(self, solved: _Solved) -> Array:
        """Its W on the working set, without the features that have left that."""
        features = self._columns.features
        if solved.features is features:
            return solved.W
        W = np.zeros((len(features) + 1, solved.W.shape[1]))
        W[-1] = solved.W[-1]
        if len(features):
            places = np.minimum(np.searchsorted(features, solved.features), len(features) - 1)
            kept = features[places] == solved.features
            W[places[kept]] = solved.W[:-1][kept]
        return W

    def _go_near(self, log_alpha: float) -> None:
        if log_alpha <= self._solved[-1].log_alpha == self._least_log_alpha:
            return
        nearest = min(reversed(self._solved), key=lambda point: abs(point.log_alpha - log_alpha))
        if nearest is not self._solved[-1]:
            self._select(nearest.features)
            self._state = self._evaluate(nearest.W)
            self._look_at_all()
            self._trail = [nearest]

    def _admit(self, threshold: float) -> bool:
        """Renew the working set if it lacks a feature whose gradient is above the threshold."""
        old, d = self._columns.features, self._columns.d
        if len(old) == d:
            return False
        outside = self._norms.copy()
        outside[old] = 0.0
        if not outside.max() > threshold:
            return False
        W, sums, G = self._state
        used = old[W[:-1].any(axis=1)]
        if d * W.shape[1] <= _FEW_WEIGHTS:
            features = np.arange(d)
        else:
            if not isinstance(self._quadratic, ColumnQuadratic):
                threshold *= _LOOK_AHEAD
            joining = np.flatnonzero(outside > threshold)
            most = max(len(used), _LEAST_GROWTH)
            if len(joining) > most:
                joining = joining[np.argpartition(outside[joining], -most)[-most:]]
            staying = old[W[:-1].any(axis=1) | (self._norms[old] > 0.9 * threshold)]
            features = np.sort(np.concatenate([staying, joining]))
        self._select(features)
        G = np.concatenate([self._gradient[features], G[-1:]])
        self._state = _State(self._spread(_Solved(0.0, old, W)), sums, G)
        return True

    def _extrapolate(self, log_alpha: float) -> None:
        """Move along the curve through the last solutions, if that lowers the objective."""
        trail = self._trail
        if len(trail) < 2:
            return
        steps = [b - a for a, b in pairwise([*(point.log_alpha for point in trail), log_alpha])]
        if not all(a * b > 0 and 0.3 < a / b < 3 for a, b in pairwise(steps)):
            return
        self._trail = trail = [
            _Solved(point.log_alpha, self._columns.features, self._spread(point)) for point in trail
        ]
        W = _curve([point.W for point in trail], steps)
        trial = self._evaluate(W)
        if self._objective(trial) <= self._objective(self._state):
            self._move(trial, 0.0)
        else:
            self._evaluate(self._state.W)

    def _move(self, state: _State, waste: float) -> None:
        if self._quadratic is not None:
            self._quadratic.learn(state.W - self._state.W, state.G - self._state.G, waste)
        self._state = state

    def _improve(self, goal: float) -> float:
        """Take steps until the gap on the working set is within `goal`, and return that gap."""
        gap = least_gap = self._gap(self._state.G, self._working)
        objective = self._objective(self._state)
        penalty = Penalty(self._l1 * self._units, self._l2 * self._units * self._units)
        strictness, idle = 1.0, 0
        for count in range(_MOST_STEPS):
            if gap <= goal or idle > _PATIENCE:
                break
            aim = strictness * max(0.4 * goal, 0.01 * gap * min(1, 100 * gap))
            self._step(penalty, self._tolerances(penalty, aim, objective), objective, count > 0)
            before, objective = objective, self._objective(self._state)
            last_gap, gap = gap, self._gap(self._state.G, self._working)
            if gap > 0.5 * last_gap:
                strictness = max(strictness / 2, 1e-3)
            has_gained = gap < 0.9 * least_gap or objective < before * (1 - 10 * _ROUNDING)
            idle = 0 if has_gained else idle + 1
            least_gap = min(least_gap, gap)
        return gap

    def _tolerances(self, penalty: Penalty, gap: float, objective: float) -> Array:
        """The errors in the gradient that would leave about that relative gap. Shape (m + 1,)."""
        share = max(1 - self._state.sums[0] / objective, 0.03)  # The penalty's.
        relative = gap / share
        tolerances = relative * penalty.l1
        if self._l2:
            ridge_allows = np.sqrt(gap * objective / len(tolerances) * penalty.l2)
            tolerances = np.maximum(tolerances, ridge_allows)
        tolerances[-1] = self._rarest * min(
            gap, relative * (self._l1 + self._l2) / self.largest_alpha
        )
        return np.maximum(tolerances, 1e-17, out=tolerances)

    def _step(self, penalty: Penalty, tolerances: Array, objective: float, is_extra: bool) -> None:
        """One proximal Newton step, halved until the objective does not rise."""
        if self._quadratic is None:
            kind = GramQuadratic if suits_gram(self._columns, self._terms) else ColumnQuadratic
            self._quadratic = kind(self._columns, self._terms)
        W, _, G = self._state
        ridge = 1e-9 * objective  # For a column on whose rows the loss is flat.
        target = self._quadratic.minimum(W, G, penalty, tolerances, ridge)
        for halvings in range(40 if self._quadratic.is_fresh else 2):
            trial = self._evaluate(W + (target - W) / 2**halvings if halvings else target)
            if self._objective(trial) <= objective * (1 + _ROUNDING):
                self._move(trial, float(is_extra))
                return
            self._quadratic.expire()
        self._evaluate(W)

    def _record(self, alpha: float) -> _Solved:
        W, features = self._state.W, self._columns.features
        self._trail = [*self._trail[-2:], _Solved(log(alpha), features, W)]
        self._least_log_alpha = min(self._least_log_alpha, log(alpha))
        used: Array = np.count_nonzero(W, axis=1) > 0
        used[-1] = True
        self._solved.append(_Solved(log(alpha), features[used[:-1]], W[used]))
        return self._solved[-1]

    def _point(self, alpha: float, solved: _Solved, gap: float) -> PathPoint:
        _, features, W = solved
        intercept = self._null_intercept.copy()
        coef = np.zeros((len(intercept), len(features)))
        coef[self._outputs] = W[:-1].T * self._scale[features]
        intercept[self._outputs] = W[-1]
        intercept -= np.einsum("kj,j", coef, self._centre[features])
        objective = float(self._objective(self._state))
        return PathPoint(alpha, features, coef, intercept, objective, float(gap))


def _curve(points: list[Array], steps: list[float]) -> Array:
    """The next point on the line or parabola through two or three, given the steps between all."""
    ahead = steps[-1] / steps[-2]
    if len(points) == 2:
        return extrapolate(points[0], points[0], points[1], ahead, 0.0, 0.0)
    bend = ahead * (steps[2] + steps[1]) / (steps[1] + steps[0])
    return extrapolate(points[0], points[1], points[2], ahead, bend, steps[1] / steps[0])


def _null_intercept(loss: int, shares: Array) -> Array:
    """The best scores with no feature, from the classes' shares of the weight. Shape (1 or K,)."""
    if loss != LOGISTIC:
        scores = shares if loss == FISHER else 2 * shares - 1
        return scores[1:] if len(shares) == 2 else scores
    present = shares > 0
    logs = np.full(len(shares), np.finfo(float).min)
    logs[present] = np.log(shares[present])
    logs[present] -= logs[present].mean()
    return logs[1:] - logs[0] if len(shares) == 2 else logs
