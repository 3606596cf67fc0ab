"""The work of `direction` in pieces, which threads share when the Hessian is large.

A piece owns whole rows of G or U, and sums each entry in one fixed order. So the result does not
depend on who does which piece.
"""

import numpy as np

from ..blocks import add_tiles, clear, new_block
from ..jit import Array, helper, kernel
from ..simd import any_layout
from ..triangular import cholesky_panel
from . import direction
from .rows import Rows, add

PANEL = 96  # Rows whose outer products are added at once.
BAND = 32  # Rows of a triangle that stay in the cache while those stream past.

conjugate_gradient_step = kernel(direction.conjugate_gradient_step)
hessian_change = kernel(direction.hessian_change)
hessian_scales = kernel(direction.hessian_scales)
scale_hessian = kernel(direction.scale_hessian)
substitute_step = kernel(direction.substitute_step)
update_hessian = kernel(direction.update_hessian)


@helper
def _add_band(S: Array, sign: float, Z: Array, count: int, top: int, width: int) -> None:
    """Rows top : top + BAND of the upper triangle of S += sign·Z[:count]ᵀ Z[:count]."""
    left = np.empty((BAND, PANEL)).T  # Adjacent in memory, unlike Z's columns.
    bottom = min(top + BAND, width)
    for k in range(count):
        for i in range(BAND):
            left[k, i] = Z[k, top + i] if top + i < width else 0.0
    add_tiles(S[top:], sign, any_layout(left.T), Z, count, (0, bottom - top), (top, width))


@kernel
def add_outer_share(
    rows: Rows, index: Array, weights: Array, sign: float, G: Array, share: int, n_shares: int
) -> None:
    """`add_outer`, on every `n_shares`-th band of G."""
    width = rows.d + 1
    Z = new_block(min(len(index), PANEL), width)
    for start in range(0, len(index), PANEL):
        count = min(PANEL, len(index) - start)
        if start:
            clear(Z)
        for k in range(count):
            add(rows, index[start + k], np.sqrt(weights[start + k]), Z, k)
        for band, top in enumerate(range(0, width, BAND)):
            # Bands get shorter, so they are dealt out there and back.
            turn = band % (2 * n_shares)
            if min(turn, 2 * n_shares - 1 - turn) == share:
                _add_band(G, sign, Z, count, top, width)


@kernel
def eliminate(U: Array, width: int, next_panel: int, span: tuple[int, int]) -> bool:
    """Take the products of the panel before `next_panel` from a span of U's later rows.

    If the span is the next panel, it is then factored. False if a pivot was too small.
    """
    if next_panel:
        for top in range(span[0], span[1], BAND):
            _add_band(U, -1.0, U[next_panel - PANEL :], PANEL, top, width)
    return span[0] > next_panel or cholesky_panel(U, span, width, direction.LEAST_PIVOT, None) == 0
