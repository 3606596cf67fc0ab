"""Quadratic discriminant analysis."""

from typing import Any

from ..inputs.parameters import check_flag, check_number
from ..kernels.jit import Array
from ..statistics.gather import Form
from ..statistics.stats import ClassStats
from .base import BatchLearner, BayesDiscriminant, solved
from .quadratic import QuadraticSolution
from .settings import Settings, read_costs, read_priors, read_shrinkage


class QDA(BatchLearner, BayesDiscriminant):
    """Quadratic discriminant analysis: Gaussian classes, each with its own covariance.

    Parameters
    ----------
    priors, shrinkage, costs, unbiased
        As in `LDA`, with shrinkage chosen class by class, and nₖ − 1 as the unbiased divisor.
    pooling : float from 0 to 1
        Each class first mixes in the pooled covariance: (1 − p)·Σₖ + p·Σ.

    Attributes
    ----------
    classes_, priors_, shrinkage_ : shape (K,)
    means_ : shape (K, d)
    covariances_ : shape (K, d, d), formed when first read
    """

    covariances_ = solved("covariance_matrices", "The covariances, after pooling and shrinkage.")

    def __init__(
        self,
        priors: Any = None,
        shrinkage: Any = "if_needed",
        pooling: float = 0.0,
        costs: Any = None,
        unbiased: bool = True,
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.pooling = pooling
        self.costs = costs
        self.unbiased = unbiased

    @property
    def _form(self) -> Form:
        return "per_class"

    def _settings(self, classes: Array) -> Settings:
        return Settings(
            read_shrinkage(self.shrinkage),
            read_priors(self.priors, classes),
            read_costs(self.costs, classes),
            check_flag("unbiased", self.unbiased),
            check_number("pooling", self.pooling, 0, 1, "[]"),
        )

    def _solve(self, stats: ClassStats) -> QuadraticSolution:
        pooling = "pooling=0.1 or so, which mixes in the pooled covariance"
        remedies = pooling, f'shrinkage="auto", or {pooling}'
        return QuadraticSolution(stats, self._settings(stats.classes), remedies)
