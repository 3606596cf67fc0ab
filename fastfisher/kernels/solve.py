"""From a scatter to a discriminant: scaling, shrinkage, Cholesky's factor and substitution.

Everything happens on the correlation matrix, so that no result depends on the data's units.
The single fit and the compiled refit loop share these steps.
"""

import numpy as np

from .blocks import add_row, new_block
from .jit import Array, helper, kernel
from .triangular import cholesky, substitute_back, substitute_forward

# Codes for the two named settings of `shrinkage`; a number from 0 to 1 stands for itself.
AUTO = -1.0
IF_NEEDED = -2.0

# Below this, a pivot may be rounding's work, and an eigendecomposition must judge the rank.
SAFE_PIVOT = 1e-7

# Values that differ by less than this share of their size are one value, rounded differently.
_ROUNDING = 1e-15


@kernel
def column_scales(diagonal: Array, means: Array, counts: Array) -> tuple[Array, Array, int, int]:
    """1/√diagonal where a column varies within classes, and 1/range of the class means where
    it varies only between them; 0 elsewhere. Then the number of columns of each kind."""
    d = len(diagonal)
    within, between, n_within, n_between = np.zeros(d), np.zeros(d), 0, 0
    for j in range(d):
        low, high, noise = np.inf, -np.inf, 0.0
        for k in range(len(counts)):
            if counts[k] > 0:
                low, high = min(low, means[k, j]), max(high, means[k, j])
                noise += counts[k] * (_ROUNDING * means[k, j]) * (_ROUNDING * means[k, j])
        if diagonal[j] > noise:
            within[j] = 1.0 / np.sqrt(diagonal[j])
            n_within += 1
        elif high - low > 16 * _ROUNDING * max(-low, high):
            between[j] = 1.0 / (high - low)
            n_between += 1
    return within, between, n_within, n_between


@helper
def choose_shrinkage(setting: float, p: int, dof: float, squares: float) -> float:
    """The shrinkage for `p` varying columns whose correlation matrix has that sum of squares.

    The oracle-approximating estimate suits Gaussian rows. It is far too small for wide,
    heavy-tailed data such as pixels, so it has a floor that rises with p / dof.
    """
    if setting >= 0:
        return setting
    if p < 2 or (setting == IF_NEEDED and 2 * p <= dof):
        return 0.0
    excess = (dof + 1 - 2 / p) * (squares - p)
    noise = (1 - 2 / p) * squares + float(p) * p
    floor = p / (p + dof)
    return 1.0 if noise >= excess else max(noise / excess, floor * floor)


@kernel
def factor_scatter(
    scatter: Array, scales: Array, p: int, setting: float, dof: float
) -> tuple[Array, float, bool]:
    """Cholesky's factor of (1 − g)·correlations + g·I, the g chosen, and whether it is sound.

    Only the upper triangle is read. A column of scale 0 becomes a column of the identity.
    """
    d = len(scales)
    U, squares = new_block(d, d), 0.0
    for i in range(d):
        source, target, rest = scatter[i, i + 1 : d], U[i, i + 1 : d], scales[i + 1 :]
        for j in range(d - i - 1):
            target[j] = source[j] * (scales[i] * rest[j])
            squares += target[j] * target[j]
    shrinkage = choose_shrinkage(setting, p, dof, p + 2 * squares)
    for i in range(d):
        add_row(U, i, -shrinkage, U, i, i, d)
        U[i, i] = 1.0
    return U, shrinkage, cholesky(U, d, SAFE_PIVOT)


@kernel
def substitute(U: Array, scales: Array, B: Array, forward: bool, back: bool) -> Array:
    """With W = diag(scales) U⁻¹: B W (forward), B Wᵀ (back), or B W Wᵀ (both)."""
    n, d = B.shape
    block, result = new_block(n, d), np.empty((n, d))
    for i in range(n):
        for j in range(d):
            block[i, j] = B[i, j] * (scales[j] if forward else 1.0)
    if forward:
        substitute_forward(U, block, n, d)
    if back:
        substitute_back(U, block, n, d)
    for i in range(n):
        for j in range(d):
            result[i, j] = block[i, j] * (scales[j] if back else 1.0)
    return result


@kernel
def contrasts(means: Array, counts: Array, priors: Array, d: int) -> tuple[Array, Array]:
    """The point that scores are measured from, and the differences of means that they follow.

    For two classes, the midpoint and m₁ − m₀. For more, the prior-weighted mean and each mean
    less that, or zeros for a class without weight.
    """
    n_classes = len(counts)
    centre, gaps, first = np.zeros(d), np.zeros((1 if n_classes == 2 else n_classes, d)), 0
    while counts[first] == 0:
        first += 1
    for j in range(d):
        shift = 0.0  # From one of the means, so that a constant column stays exact.
        for k in range(n_classes):
            shift += (0.5 if n_classes == 2 else priors[k]) * (means[k, j] - means[first, j])
        centre[j] = means[first, j] + shift
        for k in range(len(gaps)):
            gap = means[1, j] - means[0, j] if n_classes == 2 else means[k, j] - centre[j]
            gaps[k, j] = gap * (counts[k] > 0)
    return centre, gaps
