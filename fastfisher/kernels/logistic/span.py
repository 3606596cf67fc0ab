"""Products with the Gram matrix of sparse rows, which is never formed."""

import numpy as np

from ..blocks import new_vectors
from ..jit import Array, inlined, kernel
from ..simd import LANES, load, load_any, splat, store

_ONE, _TWO = np.uintp(1), np.uintp(2)


@inlined
def _one_vector_a_row(n: int) -> Array:
    return new_vectors(1, n * LANES)[0][: n * LANES].reshape((n, LANES))


@kernel
def gram_product(
    indptr: Array, indices: Array, values: Array, scales: Array, A: Array, first: int
) -> Array:
    """Σⱼ scales[j]²·xⱼxⱼᵀ @ A[:, first : first + LANES], over compressed sparse columns xⱼ.

    A column's weights are used as soon as they are known, so nothing of the model's size is held.
    """
    given, sums = _one_vector_a_row(len(A)), _one_vector_a_row(len(A))
    for i in range(len(A)):
        store(given, i, 0, load_any(A, i, first))
    for j in range(len(scales)):
        start, stop = np.uintp(indptr[j]), np.uintp(indptr[j + 1])
        even = odd = splat(0.0)
        at = start
        while at + _ONE < stop:
            even = even + splat(np.float64(values[at])) * load(given, indices[at], 0)
            odd = odd + splat(np.float64(values[at + _ONE])) * load(given, indices[at + _ONE], 0)
            at += _TWO
        if at < stop:
            even = even + splat(np.float64(values[at])) * load(given, indices[at], 0)
        weights = (even + odd) * splat(scales[j]) * splat(scales[j])
        for cell in range(start, stop):
            i = indices[cell]
            store(sums, i, 0, load(sums, i, 0) + splat(np.float64(values[cell])) * weights)
    return sums
