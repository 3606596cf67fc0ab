"""Small steps that both kinds of fit in the refit loop share."""

import numpy as np

from .jit import Array, helper
from .moments import block_moments


@helper
def moments(
    X: Array, rows: Array, codes: Array, weights: Array, n_classes: int, full: bool
) -> tuple:
    """Called directly, the kernel would be compiled anew for each literal argument."""
    return block_moments(X, rows, codes, weights, n_classes, full)


@helper
def diagonal_of(scatter: Array, d: int) -> Array:
    diagonal = np.empty(d)
    for j in range(d):
        diagonal[j] = scatter[j, j]
    return diagonal


@helper
def sizes(counts: Array, members: Array, unbiased: bool) -> tuple[float, float]:
    """The degrees of freedom of those classes' scatter, and its divisor."""
    weight = rows = present = 0.0
    for k in range(len(counts)):
        weight, rows, present = weight + counts[k], rows + members[k], present + (counts[k] > 0)
    size = max(weight, rows)
    return size - present, (size - present if unbiased else size) * weight / size


@helper
def in_range(diagonal: Array) -> bool:
    sound = True
    for value in diagonal:
        sound &= value == 0 or 1e-290 < value < 1e290
    return sound
