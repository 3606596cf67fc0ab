"""Activation patterns."""

from typing import Any

import numpy as np

from ..classifier import apply_rule
from ..coefficients import linear_coefficients
from ..inputs.columns import check_columns, names_seen_by
from ..inputs.matrix import Matrix, read_matrix
from ..inputs.training import NO_WEIGHTS, TrainingData
from ..kernels.jit import Array
from ..rules import LinearRule
from ..statistics.gather import gather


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
