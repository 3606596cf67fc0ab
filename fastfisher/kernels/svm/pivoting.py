"""An active-set method for the hinge with an intercept. The notation is that of `certificate`.

A basis of affinely independent rows is held on the margin. Each pivot moves the multiplier of one
other row, and the basis's with it, until that row reaches the margin or some multiplier a bound.
A pivot costs far less than a Newton step, but nothing here is proven: `small` certifies the result,
and takes it on from there if it falls short.
"""

import numpy as np

from ..blocks import clear, new_vectors, scale_row
from ..jit import Array, helper, inlined, kernel
from ..linear.rows import DenseRows, add, dot, squared_norm
from .certificate import rebalance
from .small import Problems, Solutions

_EPOCHS = 12
_STRIDE = 7919  # A prime above any problem's size, so its multiples shuffle the rows.
_FAR = 0.5  # Coordinate descent drops a row this far beyond the margin, with β = 0.
_ON_MARGIN = 1e-12
_DEPENDENT = 1e-10  # A row with less of its squared norm outside the basis's span cannot join it.
_ROUNDING = 1e-12  # Of the largest multiplier.
_PIVOTS_A_ROW = 4


@kernel
def pivot_all(rows: DenseRows, problems: Problems, stop: Array, out: Solutions) -> None:
    """Fill `out.W` and `out.beta`, which are zero, with starts that are nearly always optimal."""
    for p in range(len(problems.starts) - 1):
        if stop[0]:
            return
        first, last = problems.starts[p], problems.starts[p + 1]
        index, q = problems.row_index[first:last], problems.q[first:last]
        beta = out.beta[first:last]
        _descend(rows, index, q, beta, problems.C, out.W, p)
        rebalance(q, beta, problems.C)
        scale_row(out.W, p, 0.0, rows.d + 1)
        for i in range(len(index)):
            if beta[i] > 0:
                add(rows, index[i], q[i] * beta[i], out.W, p)
        _pivot(rows, index, q, beta, problems.C, out.W, p)
        largest = 0.0
        for i in range(len(beta)):
            largest = max(largest, beta[i])
        for i in range(len(beta)):  # Rounding must not make a support vector.
            beta[i] *= beta[i] > _ROUNDING * largest


@inlined
def _slack(rows: DenseRows, row: int, q: float, W: Array, p: int) -> float:
    return 1.0 - np.copysign(1.0, q) * dot(rows, row, W, p)


@helper
def _descend(
    rows: DenseRows, index: Array, q: Array, beta: Array, C: float, W: Array, p: int
) -> None:
    """Coordinate descent, which takes most multipliers to their bounds more cheaply than pivots."""
    n = len(index)
    order, reach = np.empty(n, np.intp), np.empty(n)
    for i in range(n):
        order[i] = i * _STRIDE % n
        reach[i] = 1 / (abs(q[i]) * squared_norm(rows, index[i], rows.scaling))
    imbalance = 0.0
    for epoch in range(_EPOCHS):
        kept = 0
        for at in range(n):
            i = order[at]
            slack = _slack(rows, index[i], q[i], W, p)
            new = min(max(beta[i] + slack * reach[i], 0.0), C)
            if new != beta[i]:
                add(rows, index[i], q[i] * (new - beta[i]), W, p)
                imbalance += q[i] * (new - beta[i])
                beta[i] = new
            order[kept] = i
            kept += (new > 0) | (slack > -_FAR) | (epoch == 0)
        n = kept
        W[p, rows.d] += imbalance  # The method of multipliers, for Σ qβ = 0.


@helper
def _pivot(
    rows: DenseRows, index: Array, q: Array, beta: Array, C: float, W: Array, p: int
) -> None:
    """From balanced multipliers and their w = W[p], pivot until no row violates its condition."""
    m, d = len(index), rows.d
    basis, in_basis = np.empty(d + 2, np.intp), np.zeros(m, np.bool_)
    L = np.empty((d + 2, d + 2))  # The Cholesky factor of the basis's products x̃·x̃.
    ones, moves = np.empty(d + 2), np.empty(d + 2)  # L⁻¹1, and the basis's changes of qβ.
    inverse_diagonal = np.empty(d + 2)
    entering_row = new_vectors(1, d + 1)
    suspects = np.empty(m, np.intp)
    size = n_suspects = 0
    entering = -1
    for _ in range(_PIVOTS_A_ROW * m):
        # The worst violator enters. All rows are looked at only when no suspect is left.
        while entering < 0:
            sees_all = n_suspects == 0
            worst, kept = 0.0, 0
            for at in range(m if sees_all else n_suspects):
                i = at if sees_all else suspects[at]
                slack = _slack(rows, index[i], q[i], W, p)
                violation = max(slack * (beta[i] < C), -slack * (beta[i] > 0)) * (not in_basis[i])
                suspects[kept] = i
                kept += violation > _ON_MARGIN
                if violation > max(worst, _ON_MARGIN):
                    worst, entering = violation, i
            n_suspects = kept
            if sees_all and entering < 0:
                return

        # The row that L gains if it joins the basis.
        clear(entering_row)
        add(rows, index[entering], 1.0, entering_row, 0)
        outside = norm = dot(rows, index[entering], entering_row, 0)
        for a in range(size):
            L[size, a] = dot(rows, index[basis[a]], entering_row, 0)
        along_ones = ones_squared = 0.0
        for a in range(size):
            entry = L[size, a]
            for b in range(a):
                entry -= L[a, b] * L[size, b]
            L[size, a] = entry = entry * inverse_diagonal[a]
            outside -= entry * entry
            along_ones += entry * ones[a]
            ones_squared += ones[a] * ones[a]
        is_independent = size <= d and outside > _DEPENDENT * norm

        residual = np.copysign(1.0, q[entering]) * _slack(rows, index[entering], q[entering], W, p)
        if size == 0:  # The intercept alone puts it on the margin.
            W[p, d] += residual
        else:
            # For each unit of its qβ, the changes that keep the basis on the margin and Σ qβ at 0.
            shift = (1 - along_ones) / ones_squared
            for a in range(size):
                moves[a] = -L[size, a] - shift * ones[a]
            for a in range(size - 1, -1, -1):
                moves[a] = move = moves[a] * inverse_diagonal[a]
                for b in range(a):
                    moves[b] -= L[a, b] * move
            basis[size], moves[size] = entering, 1.0

            curvature = outside + shift * shift * ones_squared
            length = abs(residual) / curvature if is_independent else np.inf
            sign, blocking = np.copysign(1.0, residual), -1
            for a in range(size + 1):
                i = basis[a]
                room = abs(q[i]) * (C - beta[i] if sign * moves[a] * q[i] > 0 else beta[i])
                if room < length * abs(moves[a]):
                    length, blocking = room / abs(moves[a]), a
            for a in range(size + 1):
                i, change = basis[a], sign * length * moves[a]
                beta[i] = min(max(beta[i] + change / q[i], 0.0), C)
                add(rows, index[i], change, W, p)
            W[p, d] += sign * length * shift
            if blocking >= 0:
                i = basis[blocking]
                beta[i] = C if sign * moves[blocking] * q[i] > 0 else 0.0
                if blocking == size:
                    entering = -1
                else:
                    in_basis[i] = False
                    size -= 1
                    _remove(basis, L, inverse_diagonal, ones, blocking, size)
                continue

        if not is_independent:  # Only after overflow, since a bound stops every other such row.
            return
        L[size, size] = np.sqrt(outside)
        inverse_diagonal[size] = 1 / L[size, size]
        ones[size] = (1 - along_ones) * inverse_diagonal[size]
        basis[size], in_basis[entering] = entering, True
        size += 1
        entering = -1


@helper
def _remove(
    basis: Array, L: Array, inverse_diagonal: Array, ones: Array, leaving: int, size: int
) -> None:
    """Take out one row, which leaves `size`, and make L triangular again by rotations."""
    for a in range(leaving, size):
        basis[a] = basis[a + 1]
        for b in range(a + 2):
            L[a, b] = L[a + 1, b]
    for a in range(leaving, size):
        inverse_diagonal[a] = 1 / np.sqrt(L[a, a] * L[a, a] + L[a, a + 1] * L[a, a + 1])
        cos, sin = L[a, a] * inverse_diagonal[a], L[a, a + 1] * inverse_diagonal[a]
        for b in range(a, size):
            left, right = L[b, a], L[b, a + 1]
            L[b, a], L[b, a + 1] = cos * left + sin * right, cos * right - sin * left
        ones[a], ones[a + 1] = cos * ones[a] + sin * ones[a + 1], cos * ones[a + 1] - sin * ones[a]
