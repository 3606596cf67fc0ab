"""An active-set method for a penalised quadratic with one output, on an updated Cholesky factor.

Descent crawls where nearly as many features as rows are in use, or where columns are near copies.
"""

import numpy as np

from ..blocks import new_block
from ..jit import Array, helper
from ..simd import LANES, load, splat, store
from ..triangular import cholesky, substitute_back, substitute_forward

MOST_FACTORED = 400  # Weights in use. A larger factorisation costs more than the sweeps it saves.
_ROOM = 16  # Weights that may join them in one call.
_JITTER = 1 + 1e-12  # On the diagonal, so that copies of a column can be factored.


@helper
def _remove(U: Array, u: int, place: int) -> None:
    """Make U the factor of its u × u matrix without that row and column, by Givens's rotations."""
    for a in range(u):
        for b in range(max(place, a - 1), u - 1):
            U[a, np.uintp(b)] = U[a, np.uintp(b + 1)]
        U[a, u - 1] = 0.0
    for a in range(place, u - 1):
        length = np.sqrt(U[a, a] ** 2 + U[a + 1, a] ** 2)
        cos, sin = splat(U[a, a] / length), splat(U[a + 1, a] / length)
        for b in range(a // LANES * LANES, u - 1, LANES):
            upper, lower = load(U, a, b), load(U, a + 1, b)
            store(U, a, b, cos * upper + sin * lower)
            store(U, a + 1, b, cos * lower - sin * upper)
        U[a + 1, a] = 0.0


@helper
def _append(U: Array, u: int, column: Array, corner: float) -> bool:
    """Border U's u × u matrix with column[0], which is spoilt. False if that would be singular."""
    substitute_forward(U, column, 1, u)
    for a in range(u):
        corner -= column[0, a] ** 2
    if not corner > 0:
        return False
    for a in range(u):
        U[a, u] = column[0, a]
    U[u, u] = np.sqrt(corner)
    return True


@helper
def solve_support(
    H: Array, gradient: Array, w: Array, l1: Array, l2: Array, tolerances: Array
) -> bool:
    """Move w (m,) and its gradient to the minimum, or towards it. False if it could not be tried.

    Each turn steps to the minimum with the present signs. A weight that reaches zero on the way
    leaves, and if none does, the one whose gradient is furthest beyond its l1 joins.
    """
    m, u = len(w), 0
    used, signs = np.empty(m, np.intp), np.empty(m)
    for j in range(m):
        signs[j] = np.sign(w[j])
        if w[j] != 0 or l1[j] == 0:
            used[u] = j
            u += 1
    if u > MOST_FACTORED:
        return False
    most = min(u + _ROOM, m)
    U, step = new_block(most, most), new_block(1, most)
    for a in range(u):
        row = np.uintp(used[a])
        for b in range(a, u):
            U[a, b] = H[row, np.uintp(used[b])]
        U[a, a] = (U[a, a] + l2[row]) * _JITTER
    if cholesky(U, u, 0.0, None):
        return False

    for _ in range(2 * _ROOM + u):
        for a in range(u):
            j = used[a]
            step[0, a] = -(gradient[j] + l1[j] * signs[j] + l2[j] * w[j])
        substitute_forward(U, step, 1, u)
        substitute_back(U, step, 1, u)
        share, leaving = 1.0, -1
        for a in range(u):
            j = used[a]
            if l1[j] > 0 and signs[j] * (w[j] + share * step[0, a]) < 0:
                share, leaving = -w[j] / step[0, a], a
        for a in range(u):
            row = np.uintp(used[a])
            move = -w[row] if a == leaving else share * step[0, a]
            w[row] += move
            for i in range(m):
                gradient[i] += move * H[row, i]
        if leaving >= 0:
            _remove(U, u, leaving)
            u -= 1
            for a in range(leaving, u):
                used[a] = used[a + 1]
            step[0, u] = 0.0
            continue
        joining, largest = -1, 0.5
        for j in range(m):
            if w[j] == 0 and l1[j] > 0 and abs(gradient[j]) - l1[j] > largest * tolerances[j]:
                joining, largest = j, (abs(gradient[j]) - l1[j]) / tolerances[j]
        if joining < 0 or u == most:
            break
        for a in range(u):
            step[0, a] = H[joining, used[a]]
        if not _append(U, u, step, (H[joining, joining] + l2[joining]) * _JITTER):
            break
        used[u], signs[joining] = joining, -np.sign(gradient[joining])
        u += 1
    return True
