"""Passes over the rows index[i] for two classes. W and V have shape (d + 1, 1).

Their `weights` have shape (m,), or are empty if all are one. The sums leave out C and the penalty.
"""

import numpy as np

from ..blocks import new_vectors
from ..jit import Array, helper, kernel
from ..linear.losses import logistic
from ..linear.rows import Rows, add, dot

LARGEST_MOVE = 0.5  # Of one class's score against another's, in a step that gives a dual point.
_GIVEN, _SUM = 0, 1


@helper
def _vectors(V: Array) -> Array:
    vectors = new_vectors(2, len(V))
    for j in range(len(V)):
        vectors[_GIVEN, j] = V[j, 0]
    return vectors


@kernel
def evaluate(
    rows: Rows,
    index: Array,
    codes: Array,
    weights: Array,
    W: Array,
    damping: float,
    curvatures: Array,
) -> tuple[float, Array, Array]:
    """The loss, its gradient (d + 1, 1), and its curvature (1, 1) along the intercept.

    Each row's weighted curvature goes into `curvatures`, shape (m,). It is taken with the
    probabilities moved a share `damping` of the way to the label.
    """
    vectors = _vectors(W)
    batch = 32 if rows.d < 256 else 8  # The rows are read twice, and should stay in the cache.
    margins, slopes = np.empty(batch), np.ones(batch)
    loss = total_curvature = 0.0
    for start in range(0, len(index), batch):
        count = min(batch, len(index) - start)
        for i in range(count):
            sign = 2.0 * codes[start + i] - 1.0
            margins[i] = sign * dot(rows, index[start + i], vectors, _GIVEN)
            slopes[i] = -sign * weights[start + i] if len(weights) else -sign
        for i in range(count):
            row_loss, wrong, curvature = logistic(margins[i])
            loss += abs(slopes[i]) * row_loss
            margins[i] = abs(slopes[i]) * (1 - damping) * (curvature + damping * wrong * wrong)
            slopes[i] *= wrong
        for i in range(count):
            curvatures[start + i] = margins[i]
            total_curvature += margins[i]
            add(rows, index[start + i], slopes[i], vectors, _SUM)
    return loss, vectors[_SUM, : len(W)].reshape(W.shape), np.full((1, 1), total_curvature)


@kernel
def multiply(rows: Rows, index: Array, curvatures: Array, V: Array) -> tuple[Array, float, int]:
    """H·V and V·H·V for the loss's Hessian, and how many scores V moves by over LARGEST_MOVE."""
    vectors = _vectors(V)
    batch = 8 if rows.d < 256 else 2
    moves = np.empty(batch)
    quadratic, n_far = 0.0, 0
    for start in range(0, len(index), batch):
        count = min(batch, len(index) - start)
        for i in range(count):
            moves[i] = dot(rows, index[start + i], vectors, _GIVEN)
        for i in range(count):
            amount = curvatures[start + i] * moves[i]
            quadratic += amount * moves[i]
            n_far += amount != 0 and abs(moves[i]) > LARGEST_MOVE
            add(rows, index[start + i], amount, vectors, _SUM)
    return vectors[_SUM, : len(V)].reshape(V.shape), quadratic, n_far
