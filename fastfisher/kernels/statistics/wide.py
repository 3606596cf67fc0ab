"""Wide data: the centred rows, and their Gram matrix."""

import numpy as np

from ..blocks import add_products, new_block
from ..jit import Array, kernel
from ..simd import prefetch


@kernel
def centre_columns(
    X: Array,
    rows: Array,
    codes: Array,
    weights: Array,
    counts: Array,
    anchors: Array,
    start: int,
    stop: int,
    means: Array,
    centred: Array,
) -> None:
    """Fill columns start:stop of `means` (zeros) and of centred[i] = √wᵢ (x − m).

    anchors[k] is the position of a row of class k, by which the class is shifted first.
    """
    for i in range(len(rows)):
        k = codes[i]
        if counts[k] > 0:
            share = weights[i] / counts[k]
            x, anchor = X[rows[i], start:stop], X[rows[anchors[k]], start:stop]
            z, mean = centred[i, start:stop], means[k, start:stop]
            for j in range(stop - start):
                z[j] = np.float64(x[j]) - np.float64(anchor[j])
                mean[j] += share * z[j]
    for i in range(len(rows)):
        z, mean, root = centred[i, start:stop], means[codes[i], start:stop], np.sqrt(weights[i])
        for j in range(stop - start):
            z[j] = root * (z[j] - mean[j]) if counts[codes[i]] > 0 else 0.0
    for k in range(len(counts)):
        if counts[k] > 0:
            for j in range(start, stop):
                means[k, j] += X[rows[anchors[k]], j]


@kernel
def row_products(
    X: Array, rows: Array, centre: Array, scales: Array, start: int, stop: int
) -> Array:
    """The upper triangle of Z Zᵀ, for Z = ((X[rows] − centre) * scales)[:, start:stop]."""
    n = len(rows)
    transposed, products = new_block(64, n), new_block(n, n)
    for first in range(start, stop, 64):
        count = min(64, stop - first)
        for i in range(n):
            for ahead in range(64, 128, 8):
                prefetch(X, rows[i], first + ahead)
            for j in range(np.uintp(count)):
                column = np.uintp(first) + j
                transposed[j, i] = (X[rows[i], column] - centre[column]) * scales[column]
        add_products(products, 1.0, transposed, count, n)
    return products
