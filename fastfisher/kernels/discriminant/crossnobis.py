"""Cross-validated Mahalanobis distances between classes, from their means in several groups."""

import numpy as np

from ..blocks import add_products, new_block
from ..jit import Array, kernel
from ..resampling.loop import PackedViews, view_table
from ..triangular import substitute_forward
from .policy import Size
from .solve import factorize


@kernel
def add_cross_products(white: Array, d: int, is_present: Array, sums: Array) -> None:
    """sums[j, k] += Σ over groups r ≠ s of δ_r·δ_s, where δ_r is class j's mean less class k's.

    `white` is a block of whitened means, with a row for each (class, group) of `is_present`.
    """
    n_classes, n_groups = is_present.shape
    total = np.empty(d)
    for j in range(n_classes):
        for k in range(j):
            total.fill(0.0)
            own = both = 0.0
            for r in range(n_groups):
                if is_present[j, r] and is_present[k, r]:
                    first, second = white[j * n_groups + r], white[k * n_groups + r]
                    for c in range(d):
                        difference = first[c] - second[c]
                        total[c] += difference
                        own += difference * difference
            for c in range(d):
                both += total[c] * total[c]
            sums[j, k] += both - own
            sums[k, j] += both - own


@kernel
def cross_products(
    residuals: PackedViews,
    means: PackedViews,
    is_present: Array,
    size: Size,
    setting: float,
    sums: Array,
) -> Array:
    """`add_cross_products` for each view, whitened by its residuals. Returns the views that failed,
    which need eigenvalues."""
    failed = np.zeros(len(sums), np.bool_)
    for v in range(len(sums)):
        E, M = view_table(residuals, v), view_table(means, v)
        n, d = E.shape
        Z, scatter, scales, n_varying = new_block(64, d), new_block(d, d), np.zeros(d), 0
        for start in range(0, n, 64):
            for i in range(min(64, n - start)):
                for j in range(d):
                    Z[i, j] = E[start + i, j]
            add_products(scatter, 1.0, Z, min(64, n - start), d)
        for j in range(d):
            scales[j] = 1 / np.sqrt(scatter[j, j]) if scatter[j, j] > 0 else 0.0
            n_varying += scatter[j, j] > 0
        U, _, _, _, ok = factorize(scatter, scales, n_varying, size, setting)
        failed[v] = not ok
        if ok:
            white, root = new_block(len(M), d), np.sqrt(size.divisor)
            for i in range(len(M)):
                for j in range(d):
                    white[i, j] = M[i, j] * scales[j] * root
            substitute_forward(U, white, len(M), d)
            add_cross_products(white, d, is_present, sums[v])
    return failed
