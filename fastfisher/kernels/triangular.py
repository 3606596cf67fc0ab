"""Cholesky's factorisation and triangular substitution, on blocks."""

import numpy as np

from .blocks import TILE_COLUMNS, add_row, add_tiles
from .jit import Array, helper
from .simd import LANES, any_layout, load, splat, store, total


@helper
def cholesky(U: Array, d: int, least_pivot: float) -> bool:
    """Replace a block's upper triangle by U, where UᵀU is what it held; False if a pivot is small.

    Entries below the diagonal become zero wherever a vector reaches them.
    """
    transposed = any_layout(U.T)
    for top in range(0, d, TILE_COLUMNS):
        bottom = min(top + TILE_COLUMNS, d)
        if top > 0:
            add_tiles(U, -1.0, transposed, U, top, (top, bottom), (top, d))
        for i in range(top, bottom):
            pivot = U[i, i]
            for k in range(top, i):
                pivot -= U[k, i] * U[k, i]
            if not pivot > least_pivot:
                return False
            scale = splat(1.0 / np.sqrt(pivot))
            for j in range(top, d, TILE_COLUMNS):
                left, right = load(U, i, j), load(U, i, j + LANES)
                for k in range(top, i):
                    factor = splat(U[np.uintp(k), np.uintp(i)])
                    left = left - factor * load(U, k, j)
                    right = right - factor * load(U, k, j + LANES)
                store(U, i, j, left * scale)
                store(U, i, j + LANES, right * scale)
            for j in range(top, i):
                U[i, j] = 0.0
    return True


@helper
def substitute_forward(U: Array, B: Array, n_rows: int, d: int) -> None:
    """B = B U⁻¹, for blocks."""
    for top in range(0, d, TILE_COLUMNS):
        bottom = min(top + TILE_COLUMNS, d)
        if top > 0:
            add_tiles(B, -1.0, any_layout(B), U, top, (0, n_rows), (top, bottom))
        for j in range(top, bottom):
            inverse = 1.0 / U[j, j]
            for i in range(n_rows):
                value = B[i, j] * inverse
                add_row(B, i, -value, U, j, j, bottom)
                B[i, j] = value


@helper
def substitute_back(U: Array, B: Array, n_rows: int, d: int) -> None:
    """B = B U⁻ᵀ, for blocks."""
    for first in range(0, n_rows, 16):  # Rows that stay in cache while U streams past.
        for j in range(d - 1, -1, -1):
            inverse = 1.0 / U[j, j]
            for i in range(first, min(first + 16, n_rows)):
                value, known, B[i, j] = B[i, j], splat(0.0), 0.0
                for k in range(j // LANES * LANES, d, LANES):
                    known = known + load(U, j, k) * load(B, i, k)
                B[i, j] = (value - total(known)) * inverse
