"""The pseudo-inverse without eigenvalues, for columns that are collinear beyond doubt.

An average reference or a one-hot group makes every fit of a batch singular.
"""

import numpy as np

from ..blocks import add_row, new_block, row_dot, scale_row
from ..jit import Array, helper
from ..triangular import cholesky, inverse_size, substitute_back, substitute_forward
from .policy import Size
from .solve import SAFE_INVERSE, SAFE_PIVOT, PooledFit, Scaling, shrink

# Both a tenth of where the single fit draws its line, so that no close call is made here.
_NULL_VARIANCE = 1e-13
_EQUAL_MEANS = 1e-5


@helper
def _remove_along(B: Array, k: int, basis: Array, count: int, d: int) -> float:
    """Take from B[k] its part along `count` orthonormal rows, and return that part's square."""
    squares = 0.0
    for i in range(count):
        along = row_dot(B, k, basis, i, d)
        add_row(B, k, -along, basis, i, 0, d)
        squares += along * along
    return squares


@helper
def solve_collinear(scatter: Array, scaling: Scaling, size: Size, fit: PooledFit) -> bool:
    """Fill an unshrunk fit's `coef`. False unless each direction clearly has variance or clearly
    has none, and the class means agree along those that have none."""
    scales, d, width = scaling.within, len(scaling.within), len(fit.gaps)
    U = shrink(scatter, scales, scaling.n_varying, size, 0.0).U
    pivots = np.empty(d)
    n_null = cholesky(U, d, SAFE_PIVOT, pivots)
    null, dependent, count = new_block(n_null, d), np.empty(n_null, np.intp), 0
    for j in range(d):
        if not pivots[j] > SAFE_PIVOT:
            null[count, j], dependent[count] = 1.0, j
            count += 1
    substitute_back(U, null, n_null, d)
    for i in range(n_null):
        _remove_along(null, i, null, i, d)
        squares = row_dot(null, i, null, i, d)
        if not abs(pivots[dependent[i]]) <= _NULL_VARIANCE * squares:
            return False
        scale_row(null, i, 1 / np.sqrt(squares), d)
    if not inverse_size(U, d) < SAFE_INVERSE:
        return False

    B, apart = new_block(width, d), 0.0
    for k in range(width):
        for j in range(d):
            B[k, j] = fit.gaps[k, j] * scales[j]
        apart += size.divisor * _remove_along(B, k, null, n_null, d)
    substitute_forward(U, B, width, d)
    substitute_back(U, B, width, d)
    for k in range(width):
        _remove_along(B, k, null, n_null, d)
        for j in range(d):
            fit.coef[k, j] = B[k, j] * scales[j] * size.divisor
    return width * apart <= _EQUAL_MEANS * _EQUAL_MEANS
