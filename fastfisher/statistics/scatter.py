"""A matrix of sums of squares and products, held whole, as a factor, or as its diagonal."""

import numpy as np

from ..inputs.memory import require_memory
from ..kernels.jit import Array
from ..kernels.moments import add_scatters
from ..parallel import interruptible, split


class Full:
    """The d × d matrix itself."""

    __slots__ = ("values",)

    def __init__(self, values: Array) -> None:
        self.values = values

    def diagonal(self) -> Array:
        return self.values.diagonal().copy()

    def column(self, j: int) -> Array:
        return self.values[j]

    def matrix(self) -> Array:
        return self.values

    def select(self, columns: Array) -> "Full":
        return Full(self.values[np.ix_(columns, columns)])

    def scaled(self, factor: float) -> "Full":
        return Full(self.values * factor)

    def times(self, B: Array) -> Array:
        return self.values @ B

    def project(self, axes: Array) -> Array:
        """The scatter of the scores X @ axes.T."""
        return axes @ self.values @ axes.T


class Factor:
    """Fewer than d rows R whose RᵀR is the matrix: the centred rows of wide data."""

    __slots__ = ("values",)

    def __init__(self, values: Array) -> None:
        self.values = values

    def diagonal(self) -> Array:
        return np.einsum("ij,ij->j", self.values, self.values)

    def column(self, j: int) -> Array:
        return self.values[:, j] @ self.values

    def matrix(self) -> Array:
        n, d = self.values.shape
        require_memory(
            2 * d * d, f"A {d:,} × {d:,} matrix", "The models and selectors work without one."
        )
        with np.errstate(over="ignore", invalid="ignore"):  # Reported when the sums are checked.
            return interruptible(lambda: self.values.T @ self.values, n * d * d / 40)

    def select(self, columns: Array) -> "Full | Factor":
        return Factor(self.values[:, columns]).compact()

    def scaled(self, factor: float) -> "Factor":
        return Factor(self.values * np.sqrt(factor))

    def times(self, B: Array) -> Array:
        return self.values.T @ (self.values @ B)

    def project(self, axes: Array) -> Array:
        scores = self.values @ axes.T
        return scores.T @ scores

    def compact(self) -> "Full | Factor":
        """Whichever form is smaller."""
        return self if len(self.values) < self.values.shape[1] else Full(self.matrix())

    def gram(self, scales: Array) -> Array:
        """Z Zᵀ for Z = R * scales, without a copy of all of R."""
        n, d = self.values.shape
        gram = np.zeros((n, n))
        for start, stop in split(d, max(512, 2**18 // n), 0):
            Z = self.values[:, start:stop] * scales[start:stop]
            gram += interruptible(lambda Z=Z: Z @ Z.T, n * Z.size / 40)  # type: ignore[misc]
        return gram


class Diagonal:
    """Only the sums of squares, for work that treats the columns one at a time."""

    __slots__ = ("values",)

    def __init__(self, values: Array) -> None:
        self.values = values

    def diagonal(self) -> Array:
        return self.values


Scatter = Full | Factor


def no_scatter(d: int) -> Factor:
    return Factor(np.empty((0, d)))


def combine(parts: list, extra: Array | None = None) -> Scatter:
    """The sum of scatters, plus extraᵀ extra."""
    if isinstance(parts[0], Diagonal):
        squares = 0.0 if extra is None else Factor(extra).diagonal()
        return Diagonal(sum(part.values for part in parts) + squares)  # type: ignore[return-value]
    full = [part.values for part in parts if isinstance(part, Full)]
    rows = [part.values for part in parts if isinstance(part, Factor) and len(part.values)]
    if extra is not None and len(full) == 2 and not rows:
        return Full(add_scatters(full[0], full[1], extra))
    if extra is not None and extra.any():
        rows.append(extra[extra.any(axis=1)])
    if rows:
        factor = Factor(np.concatenate(rows) if len(rows) > 1 else rows[0])
        if not full:
            return factor.compact()
        full.append(factor.matrix())
    with np.errstate(over="ignore", invalid="ignore"):
        return Full(sum(full[1:], full[0])) if full else parts[0]
