"""The batched loop for a two-class SVM. Each fit is posed from its own training rows alone."""

from typing import NamedTuple

import numpy as np

from ..blocks import new_vectors
from ..jit import Array, helper
from ..linear.penalty import automatic_C
from ..linear.rows import CENTRE, SCALE, DenseRows
from ..resampling.loop import Fold, batched_loop, training_sample
from ..resampling.planes import Planes
from .finishing import magnification
from .small import NOTHING, Problems, new_solutions, solve_small


class Options(NamedTuple):
    C: float  # Finite, or NaN for the automatic one.
    squared: bool
    fit_intercept: bool
    standardize: bool
    class_weights: Array  # (2,), or empty for "balanced".
    max_steps: int
    accepted_gap: float
    negligible: float  # Below this C·n·variance, a column may call for a warning.
    stop: Array  # (1,)


@helper
def _moments(X: Array, rows: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean and standard deviation of each column of X[rows]. Both have shape (d,)."""
    d = X.shape[1]
    mean, spreads = np.zeros(d), np.zeros(d)
    first = X[rows[0]]  # Measured from it, a constant column has no rounding.
    total = 0.0
    for i in range(len(rows)):
        total += weights[i]
        for j in range(d):
            mean[j] += weights[i] * (X[rows[i], j] - first[j])
    for j in range(d):
        mean[j] = first[j] + mean[j] / total
    for i in range(len(rows)):
        for j in range(d):
            deviation = X[rows[i], j] - mean[j]
            spreads[j] += weights[i] * deviation * deviation
    for j in range(d):
        spread = np.sqrt(spreads[j] / total)
        spreads[j] = spread * (spread > 1e-15 * abs(mean[j]))
    return mean, spreads


@helper
def _share_nothing(X: Array, weights: Array, options: Options) -> int:
    return 0


@helper
def _start_round(shared: int, X: Array, labels: Array, weights: Array) -> None:
    """Nothing passes between folds, since each has seen the others' test rows."""


@helper
def fit_svm_fold(shared: int, fold: Fold, options: Options, out: Planes) -> bool:
    """False where the fit is not certified, or may call for an error or a warning."""
    X, train, codes, given_weights = training_sample(fold)
    d = X.shape[1]
    rows, weights, q = np.empty(len(train), np.intp), np.empty(len(train)), np.empty(len(train))
    n = 0
    negative = positive = 0.0  # The classes' sample weights.
    for i in range(len(train)):
        weight = given_weights[i] if len(given_weights) else 1.0
        rows[n], weights[n], q[n] = train[i], weight, 2.0 * codes[i] - 1.0
        positive += weight * (codes[i] == 1)
        negative += weight * (codes[i] == 0)
        n += weight > 0
    rows, q = rows[:n], q[:n]
    if len(options.class_weights):
        on_negative, on_positive = options.class_weights[0], options.class_weights[1]
    else:
        each = (negative + positive) / 2
        on_negative, on_positive = each / negative, each / positive
    if not (negative * on_negative > 0 and positive * on_positive > 0):
        return False

    # The scaling heeds only sample weights, but the automatic C both kinds.
    mean, deviations = _moments(X, rows, weights)
    for i in range(n):
        weights[i] *= on_positive if q[i] > 0 else on_negative
        q[i] *= weights[i]
    for_C = deviations
    if on_negative != on_positive and not options.standardize:
        for_C = _moments(X, rows, weights)[1]
    variance = 0.0
    for j in range(d):
        variance += 1.0 * (for_C[j] > 0) if options.standardize else for_C[j] * for_C[j]
    C = automatic_C(variance) if np.isnan(options.C) else options.C
    least = options.negligible / C / (negative * on_negative + positive * on_positive)
    n_varying = n_negligible = 0
    for j in range(d):
        n_varying += for_C[j] > 0
        n_negligible += 0 < for_C[j] * for_C[j] < least and not options.standardize
    if not (2 * n_negligible < n_varying and C + variance < np.inf):
        return False

    gain = magnification(C, automatic_C(variance))
    scaling, spreads = new_vectors(2, d + 1), np.empty(d + 1)
    for j in range(d):
        unit = deviations[j] if options.standardize and deviations[j] > 0 else 1.0
        scaling[CENTRE, j] = mean[j] if options.fit_intercept else 0.0
        scaling[SCALE, j] = np.sqrt(gain) / unit
        spreads[j] = np.hypot(deviations[j], mean[j] - scaling[CENTRE, j]) * scaling[SCALE, j]
    scaling[CENTRE, d] = -1.0
    scaling[SCALE, d] = spreads[d] = options.fit_intercept

    starts = np.zeros(2, np.intp)
    starts[1] = n
    problem = Problems(rows, q, starts, spreads, C / gain, options.squared)
    solution = new_solutions(len(starts) - 1, n, d)
    given = int(np.intp(NOTHING))  # A literal would have the solver compiled again.
    solve_small(DenseRows(X, scaling, d), problem, given, options.max_steps, options.stop, solution)
    if not (solution.gaps[0] <= options.accepted_gap and solution.margins[0] < np.inf):
        return False
    v, f = fold.view_number, fold.number
    for j in range(d):
        out.coef[v, 0, f, 0, j] = solution.W[0, j] * scaling[SCALE, j]
        out.centre[v, f, j] = scaling[CENTRE, j]
    out.offset[v, 0, f, 0] = solution.W[0, d] * scaling[SCALE, d]
    return True


svm_loop = batched_loop(_share_nothing, _start_round, fit_svm_fold)
