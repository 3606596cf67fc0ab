"""A matrix of sums of squares and products, held whole, as a factor, or as its diagonal."""

from functools import partial, reduce
from typing import Any

import numpy as np

from ..inputs.memory import require_memory
from ..kernels.jit import Array
from ..kernels.statistics.merging import add_scatters
from ..kernels.statistics.wide import row_products
from ..parallel import interruptible, run_in_waves, split

# The side of a matrix beyond which one for each thread is too much memory. BLAS shares one.
MOST_FOR_KERNEL = 1024


class Full:
    """The d × d matrix itself."""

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

    def __init__(self, values: Array) -> None:
        self.values = values

    def diagonal(self) -> Array:
        return np.einsum("ij,ij->j", self.values, self.values)

    def column(self, j: int) -> Array:
        return self.values[:, j] @ self.values

    def gram(self, scales: Array) -> Array:
        """The inner products of the rows, once their columns are scaled."""
        n, d = self.values.shape
        return gram(self.values, np.arange(n), np.zeros(d), scales)

    def scores(self, axes: Array) -> Array:
        """axes Rᵀ."""
        return axes @ self.values.T

    def mixtures(self, amounts: Array) -> Array:
        """amounts R."""
        return amounts @ self.values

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
        return self.mixtures(self.scores(B.T)).T

    def project(self, axes: Array) -> Array:
        scores = self.scores(axes)
        return scores @ scores.T

    def compact(self) -> "Full | Factor":
        """Whichever form is smaller."""
        return self if len(self.values) < self.values.shape[1] else Full(self.matrix())


class Reweighted(Factor):
    """Another factor's rows, each times its own number. Many such share one copy of the rows.

    It serves as a covariance, and is not merged, cut or stored.
    """

    def __init__(self, values: Array, row_scales: Array) -> None:
        self.values, self.row_scales = values, row_scales

    def diagonal(self) -> Array:
        return np.einsum("i,ij,ij->j", self.row_scales**2, self.values, self.values)

    def gram(self, scales: Array) -> Array:
        return super().gram(scales) * self.row_scales * self.row_scales[:, None]

    def scores(self, axes: Array) -> Array:
        return super().scores(axes) * self.row_scales

    def mixtures(self, amounts: Array) -> Array:
        return super().mixtures(amounts * self.row_scales)

    def matrix(self) -> Array:
        return Factor(self.values * self.row_scales[:, None]).matrix()


class Diagonal:
    """Only the sums of squares, for work that treats the columns one at a time."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def diagonal(self) -> Array:
        return self.values


Scatter = Full | Factor


def no_scatter(d: int) -> Factor:
    return Factor(np.empty((0, d)))


def combine(parts: list, extra: Array | None = None) -> Any:
    """The sum of scatters, plus extraᵀ extra."""
    if isinstance(parts[0], Diagonal):
        squares = 0.0 if extra is None else Factor(extra).diagonal()
        return Diagonal(np.sum([part.values for part in parts], axis=0) + squares)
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


def gram(X: Array, rows: Array, centre: Array, scales: Array) -> Array:
    """Z Zᵀ for Z = (X[rows] − centre) * scales, without a copy of all of Z."""
    n, d = len(rows), X.shape[1]
    if n <= MOST_FOR_KERNEL:
        spans = split(d, max(64, 2**32 // (n * n)), n * (1 + n / 100))
        parts = run_in_waves(lambda span: row_products(X, rows, centre, scales, *span), spans)
        upper = np.triu(reduce(np.add, parts)[:n, :n])
        return upper + np.triu(upper, 1).T
    products = np.zeros((n, n))
    for start, stop in split(d, 1024, 0):
        Z = (X[rows, start:stop] - centre[start:stop]) * scales[start:stop]
        products += interruptible(partial(np.matmul, Z, Z.T), n * Z.size / 40)
    return products
