"""Wide data in the span of its rows, where a ridge penalty keeps the optimal w."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..inputs.matrix import Matrix
from ..kernels.blocks import new_vectors
from ..kernels.jit import Array
from ..kernels.linear.rows import SCALE
from .design import Design

_MOST_FOR_GRAM = 3000  # Rows of wide data that are solved in their own space.


def in_row_space(n: int, d: int) -> bool:
    """Whether a table of this shape is better solved in the span of its rows."""
    return d > 128 and n < d and n <= _MOST_FOR_GRAM


class RowSpace:
    """Coordinates for n rows in their own span, by a pivoted Cholesky factor of their Gram matrix.

    Attributes
    ----------
    coordinates : shape (n, rank), with the same inner products as the rows
    design : the coordinates, for a solver
    pivots : the rows that span the others, shape (rank,)
    triangle : those rows' coordinates, lower triangular, shape (rank, rank)
    """

    def __init__(self, gram: Array, intercept: bool) -> None:
        lengths = np.sqrt(gram.diagonal())
        lengths[lengths == 0] = 1
        factor, pivots, rank, _ = lapack.dpstrf(gram / lengths / lengths[:, None], lower=True)
        self.rank = max(rank, 1)
        factor = np.tril(factor[:, : self.rank]) * lengths[pivots - 1, None]
        self.coordinates = np.empty(factor.shape)
        self.coordinates[pivots - 1] = factor
        self.pivots = pivots[: self.rank] - 1
        self.triangle = factor[: self.rank] + (rank == 0)  # Invertible even if all rows are zero.
        scaling = new_vectors(2, self.rank + 1)
        scaling[SCALE, : self.rank] = 1.0
        scaling[:, self.rank] = -1.0, intercept
        spreads = np.append(np.full(self.rank, np.sqrt(gram.trace() / factor.size)), intercept)
        self.design = Design(Matrix(self.coordinates), scaling, spreads)

    def vector(self, scores: Array) -> Array:
        """The vector (rank,) in the span that gives the rows those scores (n,)."""
        return solve_triangular(self.triangle, scores[self.pivots], lower=True, check_finite=False)

    def mixture(self, vector: Array) -> Array:
        """How much of each row (n,) makes up that vector (rank,)."""
        amounts = np.zeros(len(self.coordinates))
        amounts[self.pivots] = solve_triangular(
            self.triangle, vector, "T", lower=True, check_finite=False
        )
        return amounts
