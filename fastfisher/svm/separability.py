"""The proof that no hard margin exists."""

from typing import Any

from ..kernels.jit import Array


class NotSeparableError(ValueError):
    """No plane separates the classes, so `C=np.inf` has no solution.

    Attributes
    ----------
    weights : ndarray of shape (n,)
        The proof. They are non-negative, sum to one in each class, and give the same average
        point in both. Without an intercept they sum to one, and Σ weightᵢ·yᵢxᵢ = 0.
    """

    def __init__(self, message: str, weights: Array) -> None:
        super().__init__(message)
        self.weights = weights

    def __reduce__(self) -> Any:
        return type(self), (self.args[0], self.weights)


class Overlap(Exception):
    """Raised inside the solvers, with multipliers whose pull is zero, on the rows at hand."""

    def __init__(self, beta: Array) -> None:
        self.beta = beta
