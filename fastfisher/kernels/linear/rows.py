"""What the SVM's solvers do with a row, whether it is dense or sparse.

They see x̃ = ((x − centre)·scale, 1), the last entry for the intercept, through a tuple:

    dense:   (X, frame, d)
    sparse:  (indptr, indices, values, frame, d, scaled)

`frame` is a block with the centre in row 0 and the scale in row 1. Its column d holds −1 and the
intercept's entry (0 for none). Sparse rows are never centred. A vector is row k of a block V.
"""

import numpy as np

from ..blocks import add_products, new_block
from ..jit import Array, by_type, inlined
from ..simd import LANES, load, load_any, prefetch, splat, store, total

CENTRE, SCALE = 0, 1


@inlined
def _lanes(X: Array, frame: Array, i: int, j: int) -> float:
    return (load_any(X, i, j) - load(frame, CENTRE, j)) * load(frame, SCALE, j)


def _dense_dot(rows: tuple, i: int, V: Array, k: int) -> float:
    """x̃ · V[k]."""
    X, frame, d = rows
    product = splat(0.0)
    for j in range(0, d + 1, LANES):
        product = product + _lanes(X, frame, i, j) * load(V, k, j)
    return total(product)


def _sparse_dot(rows: tuple, i: int, V: Array, k: int) -> float:
    indptr, indices, values, frame, d, scaled = rows
    product, row = frame[SCALE, d] * V[k, d], np.uintp(i)
    for at in range(np.uintp(indptr[row]), np.uintp(indptr[row + np.uintp(1)])):
        j = np.uintp(indices[at])
        product += (values[at] * frame[SCALE, j] if scaled else values[at]) * V[k, j]
    return product


def _dense_add(rows: tuple, i: int, factor: float, V: Array, k: int) -> None:
    """V[k] += factor·x̃."""
    X, frame, d = rows
    for j in range(0, d + 1, LANES):
        store(V, k, j, load(V, k, j) + splat(factor) * _lanes(X, frame, i, j))


def _sparse_add(rows: tuple, i: int, factor: float, V: Array, k: int) -> None:
    indptr, indices, values, frame, d, scaled = rows
    row = np.uintp(i)
    V[k, d] += factor * frame[SCALE, d]
    for at in range(np.uintp(indptr[row]), np.uintp(indptr[row + np.uintp(1)])):
        j = np.uintp(indices[at])
        V[k, j] += factor * (values[at] * frame[SCALE, j] if scaled else values[at])


def _dense_norm(rows: tuple, i: int, other: Array) -> float:
    """‖x̃‖², were `other` the frame."""
    X, _, d = rows
    squares = splat(0.0)
    for j in range(0, d + 1, LANES):
        x = _lanes(X, other, i, j)
        squares = squares + x * x
    return total(squares)


def _sparse_norm(rows: tuple, i: int, other: Array) -> float:
    indptr, indices, values, _, d, _ = rows
    squares = other[SCALE, d] * other[SCALE, d]
    for at in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
        x = values[at] * other[SCALE, np.uintp(indices[at])]
        squares += x * x
    return squares


def _dense_add_squares(rows: tuple, i: int, factor: float, V: Array, k: int) -> None:
    """V[k] += factor·x̃²."""
    X, frame, d = rows
    for j in range(0, d + 1, LANES):
        x = _lanes(X, frame, i, j)
        store(V, k, j, load(V, k, j) + splat(factor) * x * x)


def _sparse_add_squares(rows: tuple, i: int, factor: float, V: Array, k: int) -> None:
    indptr, indices, values, frame, d, _ = rows
    V[k, d] += factor * frame[SCALE, d] * frame[SCALE, d]
    for at in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
        x = values[at] * frame[SCALE, np.uintp(indices[at])]
        V[k, np.uintp(indices[at])] += factor * x * x


def _dense_add_outer(rows: tuple, index: Array, weights: Array, sign: float, G: Array) -> None:
    """The upper triangle of G += sign·Σ weights[c]·x̃x̃ᵀ, over the rows index[c]."""
    X, frame, d = rows
    Z = new_block(min(len(index), 48), d + 1)
    for start in range(0, len(index), 48):
        count = min(48, len(index) - start)
        for at in range(count):
            root = splat(np.sqrt(weights[start + at]))
            for j in range(0, d + 1, LANES):
                store(Z, at, j, root * _lanes(X, frame, index[start + at], j))
        add_products(G, sign, Z, count, d + 1)


def _sparse_add_outer(rows: tuple, index: Array, weights: Array, sign: float, G: Array) -> None:
    indptr, indices, values, frame, d, _ = rows
    for c in range(len(index)):
        weight, one, stop = sign * weights[c], frame[SCALE, d], np.uintp(indptr[index[c] + 1])
        G[d, d] += weight * one * one
        for first in range(np.uintp(indptr[index[c]]), stop):
            j = np.uintp(indices[first])
            factor = weight * values[first] * frame[SCALE, j]
            G[j, d] += factor * one
            for at in range(np.uintp(first), stop):
                h = np.uintp(indices[at])
                G[j, h] += factor * values[at] * frame[SCALE, h]


def _dense_fetch(rows: tuple, soon: int, later: int) -> None:
    """Start to fetch row `soon`, and whatever says where row `later` is."""
    X, _, d = rows
    for j in range(0, min(d + 7, 128), 8):
        prefetch(X, soon, j)


def _sparse_fetch(rows: tuple, soon: int, later: int) -> None:
    indptr, indices, values, _, _, _ = rows
    start = np.intp(indptr[np.uintp(soon)])
    prefetch(indptr, later, 0)
    for at in range(start, min(np.intp(indptr[np.uintp(soon + 1)]), start + 128), 16):
        prefetch(indices, at, 0)
        prefetch(values, at, 0)
        prefetch(values, at + 8, 0)


def _is_dense(rows: tuple) -> bool:
    return len(rows) == 3


dot = by_type(_is_dense, _dense_dot, _sparse_dot)
add = by_type(_is_dense, _dense_add, _sparse_add)
norm = by_type(_is_dense, _dense_norm, _sparse_norm)
add_squares = by_type(_is_dense, _dense_add_squares, _sparse_add_squares)
add_outer = by_type(_is_dense, _dense_add_outer, _sparse_add_outer)
fetch = by_type(_is_dense, _dense_fetch, _sparse_fetch)
