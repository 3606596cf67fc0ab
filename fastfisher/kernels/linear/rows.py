"""What a linear model's solver does with a row, whether it is dense or sparse.

Solvers see x̃ = ((x − centre)·scale, 1), whose last entry is for the intercept. It is formed on the
fly, so X is never copied. A `scaling` is a block (2, d + 1) with the centre in row `CENTRE` and the
scale in row `SCALE`. Its column d holds −1 and the intercept's entry (0 for none), so that the same
formula makes that entry from an x of zero. A vector is row k of a block V of shape (any, d + 1).
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from ..blocks import add_products, new_block
from ..jit import Array, by_type, inlined
from ..simd import LANES, load, load_any, prefetch, splat, store, total

CENTRE, SCALE = 0, 1
_ONE, _TWO, _THREE, _FOUR = map(np.uintp, range(1, 5))
_OUTER_BATCH = 48  # Dense rows whose outer products are added at once.


class DenseRows(NamedTuple):
    X: Array  # (n, d), float32 or float64, in any layout.
    scaling: Array  # (2, d + 1)
    d: int


class SparseRows(NamedTuple):
    """Compressed sparse rows. They are never centred, which would fill them."""

    indptr: Array  # (n + 1,)
    indices: Array  # (stored values,), rising within a row.
    values: Array  # (stored values,)
    scaling: Array  # (2, d + 1)
    d: int
    scaled: bool  # False if every column's scale is 1, which saves a look-up a value.


Rows = DenseRows | SparseRows
Result = TypeVar("Result")


@inlined
def _entries(X: Array, scaling: Array, i: int, j: int) -> float:
    """Entries j to j + LANES of row i's x̃, as one SIMD vector."""
    return (load_any(X, i, j) - load(scaling, CENTRE, j)) * load(scaling, SCALE, j)


@inlined
def write_dense(rows: DenseRows, i: int, V: Array, k: int) -> None:
    """V[k] = x̃."""
    X, scaling, d = rows
    for j in range(0, d + 1, LANES):
        store(V, k, j, _entries(X, scaling, i, j))


def _dense_dot(rows: DenseRows, i: int, V: Array, k: int) -> float:
    """x̃ · V[k]."""
    X, scaling, d = rows
    product = splat(0.0)
    for j in range(0, d + 1, LANES):
        product = product + _entries(X, scaling, i, j) * load(V, k, j)
    return total(product)


@inlined
def _term(
    indices: Array, values: Array, scaling: Array, scaled: bool, at: np.uintp, V: Array, k: int
) -> float:
    j = np.uintp(indices[at])
    return (values[at] * scaling[SCALE, j] if scaled else values[at]) * V[k, j]


def _sparse_dot(rows: SparseRows, i: int, V: Array, k: int) -> float:
    indptr, indices, values, scaling, d, scaled = rows
    row = np.uintp(i)  # Unsigned indices spare Numba its test for negative ones.
    at, stop = np.uintp(indptr[row]), np.uintp(indptr[row + _ONE])
    # Four sums, lest each term wait for the last. LLVM would use gathers, which are slower.
    first, second, third, fourth = scaling[SCALE, d] * V[k, d], 0.0, 0.0, 0.0
    if at == stop:
        return first
    last = stop - _ONE
    while at + _THREE < last:
        first += _term(indices, values, scaling, scaled, at, V, k)
        second += _term(indices, values, scaling, scaled, at + _ONE, V, k)
        third += _term(indices, values, scaling, scaled, at + _TWO, V, k)
        fourth += _term(indices, values, scaling, scaled, at + _THREE, V, k)
        at += _FOUR
    # One to four terms are left. A loop over them would mispredict on rows of uneven length.
    first += _term(indices, values, scaling, scaled, last, V, k)
    for_second, for_third = min(at + _ONE, last), min(at + _TWO, last)
    second += (for_second < last) * _term(indices, values, scaling, scaled, for_second, V, k)
    third += (for_third < last) * _term(indices, values, scaling, scaled, for_third, V, k)
    fourth += (at < last) * _term(indices, values, scaling, scaled, at, V, k)
    return (first + second) + (third + fourth)


def _dense_add(rows: DenseRows, i: int, factor: float, V: Array, k: int) -> None:
    """V[k] += factor·x̃."""
    X, scaling, d = rows
    for j in range(0, d + 1, LANES):
        store(V, k, j, load(V, k, j) + splat(factor) * _entries(X, scaling, i, j))


def _sparse_add(rows: SparseRows, i: int, factor: float, V: Array, k: int) -> None:
    indptr, indices, values, scaling, d, scaled = rows
    row = np.uintp(i)
    V[k, d] += factor * scaling[SCALE, d]
    for at in range(np.uintp(indptr[row]), np.uintp(indptr[row + _ONE])):
        j = np.uintp(indices[at])
        V[k, j] += factor * (values[at] * scaling[SCALE, j] if scaled else values[at])


def _dense_squared_norm(rows: DenseRows, i: int, other: Array) -> float:
    """‖x̃‖², under the scaling `other` instead of the rows' own."""
    X, _, d = rows
    squares = splat(0.0)
    for j in range(0, d + 1, LANES):
        x = _entries(X, other, i, j)
        squares = squares + x * x
    return total(squares)


def _sparse_squared_norm(rows: SparseRows, i: int, other: Array) -> float:
    indptr, indices, values, scaling, d, scaled = rows
    squares = other[SCALE, d] * other[SCALE, d]
    if other is scaling and not scaled:
        for at in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
            squares += np.float64(values[at]) * values[at]
        return squares
    for at in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
        x = values[at] * other[SCALE, np.uintp(indices[at])]
        squares += x * x
    return squares


def _dense_add_squares(rows: DenseRows, i: int, factor: float, V: Array, k: int) -> None:
    """V[k] += factor·x̃²."""
    X, scaling, d = rows
    for j in range(0, d + 1, LANES):
        x = _entries(X, scaling, i, j)
        store(V, k, j, load(V, k, j) + splat(factor) * x * x)


def _sparse_add_squares(rows: SparseRows, i: int, factor: float, V: Array, k: int) -> None:
    indptr, indices, values, scaling, d, _ = rows
    V[k, d] += factor * scaling[SCALE, d] * scaling[SCALE, d]
    for at in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
        x = values[at] * scaling[SCALE, np.uintp(indices[at])]
        V[k, np.uintp(indices[at])] += factor * x * x


def _dense_add_outer(rows: DenseRows, index: Array, weights: Array, sign: float, G: Array) -> None:
    """The upper triangle of G += sign·Σ weights[c]·x̃x̃ᵀ, over the rows index[c]."""
    X, scaling, d = rows
    Z = new_block(min(len(index), _OUTER_BATCH), d + 1)
    for start in range(0, len(index), _OUTER_BATCH):
        count = min(_OUTER_BATCH, len(index) - start)
        for at in range(count):
            root = splat(np.sqrt(weights[start + at]))
            i, later = index[start + at], index[min(start + at + _OUTER_BATCH, len(index) - 1)]
            for j in range(0, d + 1, LANES):
                prefetch(X, later, j)
                store(Z, at, j, root * _entries(X, scaling, i, j))
        add_products(G, sign, Z, count, d + 1)


def _sparse_add_outer(
    rows: SparseRows, index: Array, weights: Array, sign: float, G: Array
) -> None:
    indptr, indices, values, scaling, d, _ = rows
    for c in range(len(index)):
        weight = sign * weights[c]
        intercept_entry = scaling[SCALE, d]
        stop = np.uintp(indptr[index[c] + 1])
        G[d, d] += weight * intercept_entry * intercept_entry
        for first in range(np.uintp(indptr[index[c]]), stop):
            j = np.uintp(indices[first])
            factor = weight * values[first] * scaling[SCALE, j]
            G[j, d] += factor * intercept_entry
            for at in range(np.uintp(first), stop):
                h = np.uintp(indices[at])
                G[j, h] += factor * values[at] * scaling[SCALE, h]


def _dense_fetch(rows: DenseRows, soon: int, later: int) -> None:
    """Start to fetch row `soon`, and whatever says where row `later` is."""
    X, _, d = rows
    for j in range(0, min(d + 7, 128), 8):
        prefetch(X, soon, j)


def _sparse_fetch(rows: SparseRows, soon: int, later: int) -> None:
    indptr, indices, values, _, _, _ = rows
    start = np.intp(indptr[np.uintp(soon)])
    prefetch(indptr, later, 0)
    for at in range(start, start + 32, 16):  # Whatever the length, which saves short rows a branch.
        prefetch(indices, at, 0)
        prefetch(values, at, 0)
        prefetch(values, at + 8, 0)
    for at in range(start + 32, min(np.intp(indptr[np.uintp(soon + 1)]), start + 128), 16):
        prefetch(indices, at, 0)
        prefetch(values, at, 0)
        prefetch(values, at + 8, 0)


def by_format(dense: Callable[..., Result], sparse: Callable[..., Result]) -> Callable[..., Result]:
    """One helper for both kinds of `Rows`, chosen when a kernel is compiled."""
    return by_type(lambda rows_type: rows_type.instance_class is DenseRows, dense, sparse)


dot = by_format(_dense_dot, _sparse_dot)
add = by_format(_dense_add, _sparse_add)
squared_norm = by_format(_dense_squared_norm, _sparse_squared_norm)
add_squares = by_format(_dense_add_squares, _sparse_add_squares)
add_outer = by_format(_dense_add_outer, _sparse_add_outer)
fetch = by_format(_dense_fetch, _sparse_fetch)
