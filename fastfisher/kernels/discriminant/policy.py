"""The discriminants' policy: degrees of freedom, shrinkage and priors.

Each default stands here once. A helper is plain Python outside a kernel, so the single fit, the
batched loop and leave-one-out all call the same functions.
"""

from typing import Any, NamedTuple

import numpy as np

from ..jit import Array, helper, kernel

# Codes for the two named settings of `shrinkage`; a number from 0 to 1 stands for itself.
AUTO = -1.0
IF_NEEDED = -2.0

# The degrees of freedom a column from which "if_needed" no longer shrinks.
_AMPLE_POOLED = 10.0
_AMPLE_OWN = 5.0


class Size(NamedTuple):
    """How much data stands behind a scatter. Leave-one-out has an array in each of the first 3."""

    dof: Any
    divisor: Any  # The covariance is the scatter over this.
    unbiased_divisor: Any
    ample: float


@kernel
def all_whole(weights: Array) -> bool:
    fractions = 0
    for i in range(len(weights)):
        fractions += weights[i] != np.floor(weights[i])
    return fractions == 0


@helper
def sample_size(weight: Any, n_rows: Any, whole_weights: Any) -> Any:
    """The rows that weights of that total stand for: whole ones are counts, others relative."""
    return np.maximum(weight * whole_weights, n_rows)


@helper
def pooled_size(weight: Any, n_rows: Any, n_means: int, whole_weights: Any, unbiased: bool) -> Size:
    """For a scatter about `n_means` class means, of `n_rows` rows of positive weight."""
    size = sample_size(weight, n_rows, whole_weights)
    unbiased_divisor = np.maximum(size - n_means, 1.0) * weight / size
    return Size(
        size - n_means, unbiased_divisor if unbiased else weight, unbiased_divisor, _AMPLE_POOLED
    )


@helper
def class_size(
    weight: Any, n_rows: Any, whole_weights: Any, unbiased: bool, pooling: float, pooled: Size
) -> Size:
    """For one class's scatter. Once the pooled one is mixed in, all rows stand behind it."""
    own = pooled_size(weight, n_rows, 1, whole_weights, unbiased)
    if pooling > 0:
        return Size(pooled.dof, own.divisor, own.unbiased_divisor, pooled.ample)
    return Size(own.dof, own.divisor, own.unbiased_divisor, _AMPLE_OWN)


@helper
def pooling_weights(pooling: float, own: Size, pooled: Size) -> tuple[float, float]:
    """(a, b) such that a·(own scatter) + b·(pooled scatter) has the class's own divisor."""
    return 1 - pooling, pooling * own.divisor / pooled.divisor


@helper
def shrinkage_share(setting: float, p: int, size: Size) -> float:
    """How much of the estimated shrinkage is applied to `p` varying columns, from 0 to 1."""
    if setting != IF_NEEDED or 2 * size.dof <= size.ample * p:
        return 1.0
    return max(size.ample * p / size.dof - 1, 0.0)


@helper
def choose_shrinkage(setting: float, p: int, size: Size, squares: float) -> float:
    """The shrinkage for `p` varying columns whose correlation matrix has that sum of squares.

    The oracle-approximating estimate suits Gaussian rows. It is far too small for wide,
    heavy-tailed data such as pixels, so it has a floor that rises with p / dof.
    """
    if setting >= 0:
        return setting
    if p < 2:
        return 0.0
    excess = (size.dof + 1 - 2 / p) * (squares - p)
    noise = (1 - 2 / p) * squares + float(p) * p
    floor = p / (p + size.dof)
    estimate = 1.0 if noise >= excess else max(noise / excess, floor * floor)
    return estimate * shrinkage_share(setting, p, size)


@kernel
def class_priors(counts: Array, given: Array, priors: Array) -> bool:
    """Fill `priors` (fits × K) with the `given` ones, or if there are none with the shares of
    `counts`. A class without weight gets 0. False if that leaves some fit no class."""
    ok = True
    for f in range(len(counts)):
        total = 0.0
        for k in range(counts.shape[1]):
            priors[f, k] = given[k] * (counts[f, k] > 0) if len(given) else counts[f, k]
            total += priors[f, k]
        for k in range(counts.shape[1]):
            priors[f, k] /= total
        ok &= total > 0
    return ok
