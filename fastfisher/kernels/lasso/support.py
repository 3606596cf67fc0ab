"""The exact minimum of a penalised quadratic with one output, among weights of given signs.

Descent crawls where nearly as many features as rows are in use, or where columns are near copies.
"""

import numpy as np

from ..blocks import new_block
from ..jit import Array, helper
from ..triangular import cholesky, substitute_back, substitute_forward

MOST_FACTORED = 400  # Weights in use. A larger factorisation costs more than the sweeps it saves.
_LEAST_PIVOT = 1e-12  # Of its diagonal entry.
_MOST_DROPS = 8


@helper
def _newton_step(H: Array, used: Array, l2: Array, step: Array) -> None:
    """step[0] = (H[used][:, used] + diag(l2[used]))⁻¹ step[0], nearly, even if that is singular."""
    u = len(used)
    U = new_block(u, u)
    for a in range(u):
        row = np.uintp(used[a])
        for b in range(a, u):
            U[a, b] = H[row, np.uintp(used[b])]
        U[a, a] = (U[a, a] + l2[row]) * (1 + _LEAST_PIVOT)
    if cholesky(U, u, 0.0, None):
        for a in range(u):
            step[0, a] = 0.0
    else:
        substitute_forward(U, step, 1, u)
        substitute_back(U, step, 1, u)


@helper
def solve_support(H: Array, gradient: Array, w: Array, l1: Array, l2: Array) -> bool:
    """Move w (m,) and its gradient towards that minimum. A weight that reaches zero is left there.

    False if there were too many weights to try.
    """
    m = len(w)
    used = np.empty(m, np.intp)
    for _ in range(_MOST_DROPS):
        u = 0
        for j in range(m):
            if w[j] != 0 or l1[j] == 0:
                used[u] = j
                u += 1
        if u > MOST_FACTORED:
            return False
        step = new_block(1, u)
        for a in range(u):
            j = used[a]
            step[0, a] = -(gradient[j] + np.copysign(l1[j], w[j]) + l2[j] * w[j])
        _newton_step(H, used[:u], l2, step)
        share, first = 1.0, -1
        for a in range(u):
            j = used[a]
            if l1[j] > 0 and w[j] * (w[j] + share * step[0, a]) < 0:
                share, first = -w[j] / step[0, a], a
        for a in range(u):
            j = np.uintp(used[a])
            move = -w[j] if a == first else share * step[0, a]
            w[j] += move
            for i in range(m):
                gradient[i] += move * H[j, i]
        if first < 0:
            break
    return True
