"""Building and updating the quadratics that `descent` minimises."""

import numpy as np

from ..blocks import add_products, new_block
from ..jit import Array, kernel
from .passes import Compressed, RowTerms

_HEIGHT = 64  # Rows whose products are added at once.


@kernel
def dense_entries(X: Array, index: Array, scaling: Array, places: Array, out: Array) -> None:
    """out[:, :m] = (X[index][:, places] − scaling[0, places])·scaling[1, places], for m places."""
    centre, scale = np.empty(len(places)), np.empty(len(places))
    for j in range(len(places)):
        centre[j], scale[j] = scaling[0, places[j]], scaling[1, places[j]]
    for i in range(len(index)):
        row = np.uintp(index[i])
        for j in range(len(places)):
            out[i, j] = (X[row, np.uintp(places[j])] - centre[j]) * scale[j]


@kernel
def sparse_entries(X: Compressed, start: int, scaling: Array, features: Array, out: Array) -> None:
    """`dense_entries` for the len(out) rows from `start` on."""
    zeros = np.empty(len(features))
    for place in range(len(features)):
        zeros[place] = -scaling[0, features[place]] * scaling[1, features[place]]
    for i in range(len(out)):
        for place in range(len(features)):
            out[i, place] = zeros[place]
    for place in range(len(features)):
        j = features[place]
        p, high = np.intp(X.starts[j]), np.intp(X.starts[j + 1])
        while p < high:
            middle = (p + high) // 2
            p, high = (middle + 1, high) if X.rows[middle] < start else (p, middle)
        while p < X.starts[j + 1] and X.rows[p] < start + len(out):
            out[X.rows[p] - start, place] = (X.values[p] - scaling[0, j]) * scaling[1, j]
            p += 1


@kernel
def add_grams(entries: Array, start: int, terms: RowTerms, grams: Array, coupling: Array) -> None:
    """Add the rows from `start` on, whose `entries` x are (count, m), to upper triangles of blocks.

    grams[k] += curvatureₖ·x xᵀ. Unless it is empty, coupling += weight·(x ⊗ p)(x ⊗ p)ᵀ, where p
    holds a softmax's probabilities.
    """
    m, K = entries.shape[1], len(terms.curvatures)
    Z = new_block(_HEIGHT, m)
    for k in range(len(grams)):
        count = 0
        for i in range(len(entries)):
            root = np.sqrt(terms.curvatures[k, start + i])
            if root > 0:
                for j in range(m):
                    Z[count, j] = root * entries[i, j]
                count += 1
            if count == _HEIGHT or i == len(entries) - 1:
                add_products(grams[k], 1.0, Z, count, m)
                count = 0
    if len(coupling):
        Z = new_block(_HEIGHT, m * K)
        for first in range(0, len(entries), _HEIGHT):
            count = min(_HEIGHT, len(entries) - first)
            for i in range(count):
                row = start + first + i
                for k in range(K):
                    factor = terms.curvatures[k, row] / np.sqrt(terms.weights[row])
                    for j in range(m):
                        Z[i, j * K + k] = factor * entries[first + i, j]
            add_products(coupling, 1.0, Z, count, m * K)


@kernel
def assemble_hessian(grams: Array, coupling: Array, m: int, ridge: float) -> Array:
    """The symmetric matrix of `add_grams`' sums, plus ridge·I, in the order of W's cells."""
    K = len(grams)
    H = np.zeros((m * K, m * K)) if K > 1 else np.empty((m, m))
    for k in range(K):
        for i in range(m):
            for j in range(i, m):
                H[np.uintp(i * K + k), np.uintp(j * K + k)] = grams[k, i, np.uintp(j)]
    for a in range(m * K):
        if len(coupling):
            for b in range(a, m * K):
                H[a, b] -= coupling[a, b]
        H[a, a] = max(H[a, a], 0.0) + ridge
        for b in range(a):
            H[a, b] = H[b, a]
    return H


@kernel
def secant_update(H: Array, step: Array, change: Array, diagonal: Array) -> None:
    """BFGS: make H @ step = change, unless that is far from what H expects. All are flat."""
    size = len(H)
    expected = np.empty(size)
    found = foreseen = 0.0
    for a in range(size):
        total = 0.0
        for b in range(size):
            total += H[a, b] * step[b]
        expected[a] = total
        found += step[a] * change[a]
        foreseen += step[a] * total
    if not 0.2 * foreseen < found < 5 * foreseen:
        return
    for a in range(size):
        gain, loss = change[a] / found, expected[a] / foreseen
        for b in range(size):
            H[a, b] += gain * change[b] - loss * expected[b]
        diagonal[a] = max(H[a, a], 0.1 * diagonal[a])


@kernel
def sparse_values(
    X: Compressed, scaling: Array, features: Array, starts: Array, n: int, values: Array
) -> None:
    """Fill in a `ColumnModel`'s values. A column that is given all n rows is also centred."""
    for place in range(len(features)):
        j, out = features[place], values[starts[place] : starts[place + 1]]
        first, centre, scale = X.starts[j], scaling[0, j], scaling[1, j]
        stored = X.values[first : X.starts[j + 1]]
        if len(out) == n:
            for i in range(n):
                out[i] = -centre * scale
            for p in range(len(stored)):
                out[X.rows[first + p]] = (stored[p] - centre) * scale
        else:
            for p in range(len(stored)):
                out[p] = stored[p] * scale


@kernel
def column_moments(
    starts: Array, values: Array, row_starts: Array, rows: Array, curvatures: Array
) -> Array:
    """Σᵢ curvatures[k, i]·xᵢⱼ, and the same of xᵢⱼ², for a `ColumnModel`. Shape (2, m, K)."""
    moments = np.empty((2, len(row_starts), len(curvatures)))
    for k in range(len(curvatures)):
        for j in range(len(row_starts)):
            start, at = np.uintp(starts[j]), np.uintp(row_starts[j])
            count = np.uintp(starts[j + 1] - starts[j])
            total = squares = 0.0
            if row_starts[j] < 0:
                for p in range(count):
                    term = curvatures[k, p] * values[start + p]
                    total += term
                    squares += term * values[start + p]
            else:
                for p in range(count):
                    term = curvatures[k, np.uintp(rows[at + p])] * values[start + p]
                    total += term
                    squares += term * values[start + p]
            moments[0, j, k], moments[1, j, k] = total, squares
    return moments
