"""The sweep operator, on the within-class and total scatter together."""

from ..jit import Array, kernel


@kernel
def sweep(rows: Array, diagonals: Array, at: int, j: int, sign: float) -> None:
    """Sweep column j in (sign 1) or out (−1) of some `rows` (k × 2 × d). rows[at] is its own."""
    for m in range(2):
        own, pivot = rows[at, m], rows[at, m, j]
        for i in range(len(rows)):
            if i != at:
                row, factor = rows[i, m], rows[i, m, j] / pivot
                for c in range(len(own)):
                    row[c] -= factor * own[c]
                row[j] = sign * factor
        for c in range(len(own)):
            diagonals[m, c] -= own[c] * own[c] / pivot
            own[c] *= sign / pivot
        diagonals[m, j] = own[j] = -1 / pivot
