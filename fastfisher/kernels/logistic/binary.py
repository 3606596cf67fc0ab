"""Passes over the rows index[i] for two classes. W and V have shape (d + 1, 1).

Their `weights` have shape (m,), or are empty if all are one. The sums leave out C and the penalty.
"""

import numpy as np

from ..blocks import new_vectors
from ..jit import Array, helper, kernel
from ..linear.batches import GROUP, add_all, dots
from ..linear.losses import logistic
from ..linear.rows import DenseRows, Rows, SparseRows, by_format

LARGEST_MOVE = 0.5  # Of one class's score against another's, in a step that gives a dual point.


def _padded(rows: DenseRows, V: Array) -> Array:
    vector = new_vectors(1, len(V))
    for j in range(len(V)):
        vector[0, j] = V[j, 0]
    return vector


def _in_place(rows: SparseRows, V: Array) -> Array:
    return V.reshape((1, len(V)))


_as_vector = by_format(_padded, _in_place)


@helper
def _vectors(rows: Rows, V: Array) -> tuple[Array, Array]:
    """V, and zeros for the sum, each as the one row of a block."""
    return _as_vector(rows, V), new_vectors(1, len(V))


@helper
def _batch_size(d: int) -> int:
    """The rows are read twice, and should stay in the cache."""
    return GROUP * (8 if d < 128 else 2 if d < 512 else 1)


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
    given, sums = _vectors(rows, W)
    batch = _batch_size(rows.d)
    margins, slopes = np.empty(batch), np.ones(batch)
    loss = total_curvature = 0.0
    for start in range(0, len(index), batch):
        count = min(batch, len(index) - start)
        dots(rows, index, start, start + count, given, 0, margins)
        for i in range(count):
            sign = 2.0 * codes[start + i] - 1.0
            margins[i] *= sign
            slopes[i] = -sign * weights[start + i] if len(weights) else -sign
        for i in range(count):
            row_loss, wrong, curvature = logistic(margins[i])
            loss += abs(slopes[i]) * row_loss
            margins[i] = abs(slopes[i]) * (1 - damping) * (curvature + damping * wrong * wrong)
            slopes[i] *= wrong
        for i in range(count):
            curvatures[start + i] = margins[i]
            total_curvature += margins[i]
        add_all(rows, index, start, start + count, slopes, sums, 0)
    return loss, sums[0, : len(W)].reshape(W.shape), np.full((1, 1), total_curvature)


@kernel
def multiply(rows: Rows, index: Array, curvatures: Array, V: Array) -> tuple[Array, float, int]:
    """H·V and V·H·V for the loss's Hessian, and how many scores V moves by over LARGEST_MOVE."""
    given, sums = _vectors(rows, V)
    batch = _batch_size(rows.d)
    moves = np.empty(batch)
    quadratic, n_far = 0.0, 0
    for start in range(0, len(index), batch):
        count = min(batch, len(index) - start)
        dots(rows, index, start, start + count, given, 0, moves)
        own = curvatures[start : start + count]
        for i in range(count):
            amount = own[i] * moves[i]
            quadratic += amount * moves[i]
            n_far += (amount != 0) & (abs(moves[i]) > LARGEST_MOVE)
            moves[i] = amount
        add_all(rows, index, start, start + count, moves, sums, 0)
    return sums[0, : len(V)].reshape(V.shape), quadratic, n_far
