"""Checks and copies for compressed sparse rows."""

import numpy as np

from .jit import Array, kernel


@kernel
def inspect_indices(indptr: Array, indices: Array, size: int) -> tuple[int, bool]:
    """The first row whose span or indices are out of range (else -1), and whether every row's
    indices rise strictly."""
    rising = True
    for i in range(len(indptr) - 1):
        start, stop = indptr[i], indptr[i + 1]
        if not 0 <= start <= stop <= len(indices):
            return i, False
        outside, last = False, -1
        for at in range(np.uintp(start), np.uintp(stop)):
            outside |= np.uintp(indices[at]) >= np.uintp(size)
            rising &= indices[at] > last
            last = indices[at]
        if outside:
            return i, False
    return -1, rising


@kernel
def dense_rows(indptr: Array, indices: Array, values: Array, rows: Array, out: Array) -> None:
    """out += X[rows]."""
    for i in range(len(rows)):
        for at in range(np.uintp(indptr[rows[i]]), np.uintp(indptr[rows[i] + 1])):
            out[i, np.uintp(indices[at])] += values[at]
