"""Classification by the nearest class mean."""

from typing import Any

import numpy as np

from ..inputs.parameters import check_choice
from ..kernels.jit import Array
from ..statistics.gather import Form
from ..statistics.stats import ClassStats
from .base import BatchLearner, DistanceDiscriminant, solved
from .pooled import PooledSolution
from .quadratic import QuadraticSolution
from .settings import Settings, read_shrinkage


class MahalanobisClassifier(BatchLearner, DistanceDiscriminant):
    """Answers the class whose mean is nearest in Mahalanobis distance.

    Parameters
    ----------
    covariance : "pooled" or "class"
        Measure with the pooled covariance, or with each class's own.
    shrinkage
        As in `LDA`.

    Attributes
    ----------
    classes_ : shape (K,)
    means_ : shape (K, d)
    coef_, intercept_, covariance_ : as in `LDA`, with the pooled covariance
    covariances_ : as in `QDA`, with the classes' own
    """

    coef_ = solved("rule.coef", "The weights of the linear scores.")
    intercept_ = solved("rule.intercept", "The constants of the linear scores.")
    covariance_ = solved("covariance_matrix", "The pooled covariance, after shrinkage.")
    covariances_ = solved("covariance_matrices", "The classes' covariances, after shrinkage.")

    def __init__(self, covariance: str = "pooled", shrinkage: Any = "if_needed") -> None:
        self.covariance = covariance
        self.shrinkage = shrinkage

    @property
    def _form(self) -> Form:
        choice = check_choice("covariance", self.covariance, ("pooled", "class"))
        return "pooled" if choice == "pooled" else "per_class"

    def _settings(self, classes: Array) -> Settings:
        return Settings(read_shrinkage(self.shrinkage), np.ones(len(classes)), log_dets=False)

    def _solve(self, stats: ClassStats) -> PooledSolution | QuadraticSolution:
        settings = self._settings(stats.classes)
        if self._form == "pooled":
            return PooledSolution(stats, settings)
        remedies = 'covariance="pooled"', 'shrinkage="auto", or covariance="pooled"'
        return QuadraticSolution(stats, settings, remedies)
