"""`rows.dot` and `rows.add` for a batch of rows, index[start:stop].

Dense rows go four at a time, so that they share the loads of the scaling and of the vector.
"""

import numpy as np

from ..jit import Array, inlined
from ..simd import LANES, load, load_any, prefetch, splat, store, total
from .rows import CENTRE, SCALE, DenseRows, SparseRows, add, by_format, dot

GROUP = 4  # A batch's numbers are held in an array whose length is a multiple of this.


@inlined
def _group(index: Array, at: int, stop: int) -> tuple[int, int, int, int]:
    """Four rows from index[at], of which the last before `stop` stands in for any beyond."""
    last = np.uintp(stop - 1)
    return (
        index[min(np.uintp(at), last)],
        index[min(np.uintp(at + 1), last)],
        index[min(np.uintp(at + 2), last)],
        index[min(np.uintp(at + 3), last)],
    )


def _dense_dots(
    rows: DenseRows, index: Array, start: int, stop: int, V: Array, k: int, products: Array
) -> None:
    """products[i] = x̃ · V[k], for the batch's row i."""
    X, scaling, d = rows
    for i in range(0, stop - start, GROUP):
        a, b, c, e = _group(index, start + i, stop)
        first = second = third = fourth = splat(0.0)
        for j in range(0, d + 1, LANES):
            centre, v = load(scaling, CENTRE, j), load(scaling, SCALE, j) * load(V, k, j)
            first = first + (load_any(X, a, j) - centre) * v
            second = second + (load_any(X, b, j) - centre) * v
            third = third + (load_any(X, c, j) - centre) * v
            fourth = fourth + (load_any(X, e, j) - centre) * v
        products[i], products[i + 1] = total(first), total(second)
        products[i + 2], products[i + 3] = total(third), total(fourth)


def _sparse_dots(
    rows: SparseRows, index: Array, start: int, stop: int, V: Array, k: int, products: Array
) -> None:
    for i in range(stop - start):
        products[i] = dot(rows, index[start + i], V, k)


def _dense_add_all(
    rows: DenseRows, index: Array, start: int, stop: int, factors: Array, V: Array, k: int
) -> None:
    """V[k] += Σ factors[i]·x̃. Meanwhile the next batch is fetched, lest the memory stand idle."""
    X, scaling, d = rows
    count = stop - start
    for i in range(0, count, GROUP):
        a, b, c, e = _group(index, start + i, stop)
        later = _group(index, stop + i, len(index))
        first = splat(factors[i])
        second = splat(factors[i + 1] if i + 1 < count else 0.0)
        third = splat(factors[i + 2] if i + 2 < count else 0.0)
        fourth = splat(factors[i + 3] if i + 3 < count else 0.0)
        for j in range(0, d + 1, LANES):
            prefetch(X, later[0], j)
            prefetch(X, later[1], j)
            prefetch(X, later[2], j)
            prefetch(X, later[3], j)
            centre = load(scaling, CENTRE, j)
            sums = first * (load_any(X, a, j) - centre) + second * (load_any(X, b, j) - centre)
            sums = sums + third * (load_any(X, c, j) - centre)
            sums = sums + fourth * (load_any(X, e, j) - centre)
            store(V, k, j, load(V, k, j) + sums * load(scaling, SCALE, j))


def _sparse_add_all(
    rows: SparseRows, index: Array, start: int, stop: int, factors: Array, V: Array, k: int
) -> None:
    for i in range(stop - start):
        add(rows, index[start + i], factors[i], V, k)


dots = by_format(_dense_dots, _sparse_dots)
add_all = by_format(_dense_add_all, _sparse_add_all)
