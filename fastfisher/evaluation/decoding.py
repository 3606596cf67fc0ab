"""Decoding over time and space, and activation patterns."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from ..classifier import apply_rule
from ..coefficients import linear_coefficients
from ..inputs.arrays import real_array
from ..inputs.columns import check_columns, names_seen_by
from ..inputs.matrix import Matrix, read_matrix
from ..inputs.parameters import check_flag
from ..inputs.sparse import checked_csr
from ..inputs.training import NO_WEIGHTS, TrainingData
from ..kernels.jit import Array
from ..rules import LinearRule
from ..statistics.gather import gather
from .folds import Folds
from .generalization import generalize_over_time
from .recipe import read_recipe
from .routes import ColumnSets, score_sets, set_up
from .task import Task


def read_epochs(X: Any, model: Any, classes: Array) -> tuple[Array, ColumnSets]:
    """X of trials × features × times, and its times as sets of columns."""
    X = real_array(X, "X")
    if X.ndim != 3 or X.size == 0:
        raise ValueError(f"X must be trials × features × times, but its shape is {X.shape}.")
    n, d, n_times = X.shape
    if read_recipe(model, classes) is not None and not np.isfinite([X.min(), X.max()]).all():
        trial, feature, time = np.argwhere(~np.isfinite(X))[0]
        raise ValueError(
            f"X contains NaN or infinity at trial {trial}, feature {feature}, time {time}."
        )
    columns = (np.arange(d) * n_times + np.arange(n_times)[:, None]).ravel()
    return X, ColumnSets(X.reshape(n, -1), columns, np.arange(n_times + 1) * d)


def _by_fold(model: Any, task: Task, folds: Folds, scoring: str, sets: ColumnSets) -> Array:
    scores = np.empty((len(folds.scored_starts) - 1, len(sets.starts) - 1))
    for where, _, piece in score_sets(model, task, folds, scoring, sets):
        scores[:, where] = piece[:, 0].T
    return scores


def decode(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    scoring: str = "accuracy",
    generalize: bool = False,
) -> Array:
    """Cross-validate at each time of X, which is trials × features × times.

    Returns scores of folds × times, or with `generalize` of folds × training times × testing
    times. `cv` and `groups` are as in `evaluate`.
    """
    task, folds = set_up([model], X, y, cv, groups, scoring)
    X, sets = read_epochs(X, model, task.classes)
    if not check_flag("generalize", generalize):
        return _by_fold(model, task, folds, scoring, sets)
    return generalize_over_time(model, X, sets, task, folds, scoring)


def searchlight(
    model: Any,
    X: Any,
    y: Any,
    neighbors: Any,
    cv: Any = 5,
    groups: Any = None,
    scoring: str = "accuracy",
) -> Array:
    """Cross-validate on each centre's features. Returns scores of folds × centres.

    `neighbors` is a sparse matrix of centres × features, non-zero where a feature belongs.
    """
    task, folds = set_up([model], X, y, cv, groups, scoring)
    matrix = task.data.matrix
    if not issparse(neighbors):
        raise TypeError("neighbors must be a sparse matrix of centres × features.")
    neighbors = checked_csr(neighbors, "neighbors")
    if neighbors.shape[1] != matrix.d or neighbors.shape[0] == 0:
        raise ValueError(f"neighbors has shape {neighbors.shape}, but X has {matrix.d} features.")
    if not neighbors.data.all():
        neighbors = neighbors.copy()
        neighbors.eliminate_zeros()
    for centre in np.flatnonzero(np.diff(neighbors.indptr) == 0)[:1]:
        raise ValueError(f"The neighbourhood of centre {centre} is empty.")
    values = matrix.readable()
    if (
        read_recipe(model, task.classes) is not None
        and not np.isfinite([values.min(), values.max()]).all()
    ):
        used = np.unique(neighbors.indices)
        for row, k in np.argwhere(~np.isfinite(values[:, used]))[:1]:
            raise ValueError(f"X contains NaN or infinity at row {row}, column {used[k]}.")
    sets = ColumnSets(values, neighbors.indices, neighbors.indptr.astype(np.intp))
    return _by_fold(model, task, folds, scoring, sets)


def patterns(model: Any, X: Any) -> Array:
    """A linear model's activation patterns, `coef_ @ cov(X)`, as MNE computes them.

    Weights say how to cancel noise as well as where the signal is. Patterns say only the latter.
    """
    coef, matrix = np.ascontiguousarray(linear_coefficients(model), dtype=float), read_matrix(X)
    check_columns(matrix, coef.shape[1], names_seen_by(model), type(model).__name__)
    if matrix.n < 2:
        raise ValueError("Patterns need at least two rows of X.")
    mean = gather(
        TrainingData(matrix, np.zeros(1), np.zeros(matrix.n, np.uint8), NO_WEIGHTS), "diagonal"
    ).means[0]
    scores = apply_rule(LinearRule(coef, mean, np.zeros(len(coef))), np.asarray, matrix)
    return _covariances(scores, matrix, mean).reshape(np.shape(getattr(model, "coef_", coef)))


def _covariances(scores: Array, matrix: Matrix, mean: Array) -> Array:
    """Of centred scores with the columns, without a d × d matrix."""
    if matrix.sparse:
        return (matrix.data.T @ scores).T / (matrix.n - 1)
    parts = (scores[a:b].T @ (matrix.dense(a, b) - mean) for a, b in matrix.spans(8.0 * matrix.d))
    return sum(parts, np.zeros(1)) / (matrix.n - 1)
