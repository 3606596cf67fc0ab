"""Quadratic models of the loss over a working set, which give the solver its steps."""

from functools import partial

import numpy as np
from scipy.linalg.lapack import dposv

from ...kernels.blocks import padded
from ...kernels.jit import Array
from ...kernels.lasso import models
from ...kernels.lasso.descent import ColumnModel, GramModel, Penalty, descend
from ...kernels.lasso.passes import FISHER, LOGISTIC, RowTerms
from ...parallel import interruptible, run_in_waves, split
from .columns import SMALL_COPY, Columns

_MOST_PASSES = 2000  # A Gram matrix may take this many products for each one in a pass.
_MOST_SWEEPS = 600
_MOST_FACTORED = 127  # Weights in use. LAPACK would share a larger system among threads.
_DESCENT_NANOSECONDS = 4e8  # A longer descent is cut short, and the next step goes on from it.


def _is_softmax(terms: RowTerms) -> bool:
    return terms.loss == LOGISTIC and len(terms.slopes) > 1


def _n_grams(terms: RowTerms) -> int:
    return 1 if terms.loss == FISHER else len(terms.slopes)


def _minimise(
    model: GramModel | ColumnModel, W: Array, penalty: Penalty, tolerances: Array, cost: float
) -> Array:
    """`cost` is a plain sweep's nanoseconds, to which extrapolation and short columns add."""
    moved = W.copy()
    sweeps = int(min(max(_DESCENT_NANOSECONDS / cost, 24), _MOST_SWEEPS))
    interruptible(partial(descend, model, moved, penalty, tolerances, sweeps), 3 * sweeps * cost)
    return moved


def _solve_support(model: GramModel, W: Array, penalty: Penalty) -> bool:
    """For one output, move towards the minimum with W's signs, until a weight reaches zero.

    Descent crawls where nearly as many features as rows are in use. False if nothing was done.
    """
    w, gradient = W[:, 0], model.gradient[:, 0]
    used = np.flatnonzero((w != 0) | (penalty.l1 == 0))
    if len(used) > _MOST_FACTORED:
        return False
    rows, old, l1, l2 = model.hessian[used], w[used], penalty.l1[used], penalty.l2[used]
    system = rows[:, used]
    system.flat[:: len(used) + 1] += l2
    _, step, failed = dposv(system, -(gradient[used] + l1 * np.sign(old) + l2 * old))
    if failed:
        return False
    turning = np.flatnonzero((old * (old + step) < 0) & (l1 > 0))
    if len(turning):
        first = turning[np.argmin(-old[turning] / step[turning])]
        step *= -old[first] / step[first]
        step[first] = -old[first]
    w[used] = old + step
    gradient += np.einsum("i,ij", step, rows)
    return True


class GramQuadratic:
    """The Hessian itself. It is kept, and corrected by each step, until a new one would pay."""

    def __init__(self, columns: Columns, terms: RowTerms) -> None:
        self.columns, self.terms = columns, terms
        self.width = len(columns.features) + 1
        size, K = self.width * _n_grams(terms), len(terms.slopes)
        self._row_cost = 0.02 * size * (size if _is_softmax(terms) else self.width) + size
        self._sweep_cost = 0.2 * size * self.width * K
        step_cost = 5e4 + 0.4 * K * columns.cells + 20 * self._sweep_cost
        self._price = columns.n * self._row_cost / step_cost  # In steps.
        self._waste = np.inf
        self.is_fresh = False

    def expire(self) -> None:
        self._waste = np.inf

    def _sums(self, span: tuple[int, int]) -> tuple[Array, Array]:
        terms, side = self.terms, padded(self.width)
        grams = np.zeros((_n_grams(terms), side, side))
        coupled = padded(self.width * len(grams)) if _is_softmax(terms) else 0
        coupling = np.zeros((coupled, coupled))
        for start, stop in self.columns.blocks(*span):
            models.add_grams(self.columns.entries(start, stop), start, terms, grams, coupling)
        return grams, coupling

    def _refresh(self, ridge: float) -> None:
        spans = split(self.columns.n, max(int(2e8 / self._row_cost), 64), self._row_cost / 8)
        parts = run_in_waves(self._sums, spans, 4 if self._sweep_cost < 1e4 else 1)
        grams, coupling = next(parts)
        for more_grams, more_coupling in parts:
            grams += more_grams
            coupling += more_coupling
        self.hessian = models.assemble_hessian(grams, coupling, self.width, ridge)
        self.diagonal = np.empty((self.width, len(self.terms.slopes)))
        self.diagonal[:] = self.hessian.diagonal().reshape(self.width, -1)
        self._waste = 0.0

    def minimum(
        self, W: Array, G: Array, penalty: Penalty, tolerances: Array, ridge: float
    ) -> Array:
        """Nearly the least point of the penalised model about W, where the last pass was."""
        self.is_fresh = self._waste > self._price
        if self.is_fresh:
            self._refresh(ridge)
        model = GramModel(self.hessian, G.copy(), self.diagonal, _is_softmax(self.terms))
        if W.shape[1] == 1 and self.width <= 4 * _MOST_FACTORED:
            W = W.copy()
            for _ in range(20):
                if descend(model, W, penalty, tolerances, 18):
                    return W
                if not _solve_support(model, W, penalty):
                    break
        return _minimise(model, W, penalty, tolerances, self._sweep_cost)

    def learn(self, step: Array, change: Array, waste: float) -> None:
        """The gradient changed so over a step, and a new Hessian might have saved `waste` steps."""
        if self.terms.loss != FISHER and self._waste < np.inf:
            self._waste += waste
            if self._waste <= self._price:
                flat = step.ravel(), change.ravel(), self.diagonal.ravel()
                models.secant_update(self.hessian, *flat)


class ColumnQuadratic:
    """The Hessian as the columns and the rows' curvatures, for large or very sparse sets."""

    is_fresh = True

    def __init__(self, columns: Columns, terms: RowTerms) -> None:
        self.stored, self.terms = columns.stored(), terms

    def expire(self) -> None:
        """Nothing is kept from step to step."""

    def learn(self, step: Array, change: Array, waste: float) -> None:
        """Nothing is kept from step to step."""

    def minimum(
        self, W: Array, G: Array, penalty: Penalty, tolerances: Array, ridge: float
    ) -> Array:
        """Nearly the least point of the penalised model about W, where the last pass was."""
        starts, values, row_starts, rows, means = self.stored
        terms, softmax = self.terms, _is_softmax(self.terms)
        own = terms.curvatures
        if softmax:
            own = own * np.maximum(1 - own / terms.weights, 1e-15)
        diagonal = models.column_diagonal(starts, values, row_starts, rows, own) + ridge
        curvatures = np.ascontiguousarray(terms.curvatures.T)
        # An uncentred column carries its mean times the intercept's column.
        gradient = G.copy()
        gradient[:-1] += means[:, None] * G[-1]
        changes = np.zeros_like(curvatures)
        model = ColumnModel(
            starts, values, row_starts, rows, curvatures, changes, gradient, diagonal, softmax
        )
        moved = _minimise(model, W, penalty, tolerances, len(values) * W.shape[1])
        moved[-1] += np.einsum("j,jk", means, moved[:-1] - W[:-1])
        return moved


def suits_gram(columns: Columns, terms: RowTerms) -> bool:
    """Whether the working set's Hessian is small beside X, and quick to make beside a pass."""
    size = (len(columns.features) + 1) * _n_grams(terms)
    products = columns.n * size**2
    is_quick = products <= _MOST_PASSES * (columns.cells + columns.n) * len(terms.slopes)
    return is_quick and size**2 <= max(SMALL_COPY, 0.05 * columns.n_bytes / 8)
