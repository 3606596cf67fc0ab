"""What the selectors share."""

from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin

from ..classifier import Estimator
from ..discriminant.pooled import pooled_covariance
from ..inputs.arrays import is_dask
from ..inputs.parameters import check_count
from ..kernels.jit import Array
from ..kernels.solve import column_scales
from ..kernels.subsets import LEAST_RATIO
from ..statistics.sources import read_stats
from ..statistics.stats import ClassStats


class Selector(SelectorMixin, Estimator):
    """A transformer that keeps the columns marked in `support_`."""

    support_: Array

    def _keep(self, columns: Any, d: int, names: Array | None) -> Self:
        self.support_ = np.zeros(d, bool)
        self.support_[list(columns)] = True
        self._remember_columns(d, names)
        return self

    def _get_support_mask(self) -> Array:
        self._require_fitted()
        return self.support_

    def transform(self, X: Any) -> Any:
        """The kept columns of X; lazily, for a Dask collection."""
        if not is_dask(X):
            return super().transform(X)
        X = self._read_lazily(X)
        return getattr(X, "iloc", X)[:, self.get_support(indices=True)]


class WilksSelector(Selector):
    """A selector that needs only the class statistics."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose columns of X (n, d) that tell the labels y (n,) apart."""
        return self.fit_stats(read_stats(X, y, sample_weight, "pooled"))

    def fit_stats(self, stats: ClassStats) -> Self:
        """Choose from `class_stats`, as `fit` would from the rows."""
        raise NotImplementedError


class Scatters:
    """The within-class and total scatter, scaled so that the total's diagonal is one.

    A trace of the total is added to the within-class scatter, so that a column which separates
    the classes exactly is the best of all, and not a division by zero.
    """

    def __init__(self, stats: ClassStats) -> None:
        if not isinstance(stats, ClassStats):
            raise TypeError(f"stats must be a ClassStats, not {type(stats).__name__}.")
        self.dof = pooled_covariance(stats).dof
        self.within, self.between = stats.within, stats.between_rows()
        within = self.within.diagonal()
        total = within + np.einsum("kj,kj->j", self.between, self.between)
        self.scales = column_scales(total, stats.means, stats.counts)[0]
        self.diagonals = self._pair(within, total, self.scales**2)

    @staticmethod
    def _pair(within: Array, total: Array, scales: Array) -> Array:
        return np.array([within + LEAST_RATIO * total, total]) * scales

    def columns(self, j: int) -> Array:
        """Column j of each, 2 × d."""
        within = self.within.column(j)
        total = within + self.between[:, j] @ self.between
        return self._pair(within, total, self.scales * self.scales[j])

    def matrices(self, columns: Array) -> Array:
        """Both on those columns, 2 × m × m."""
        within, between = self.within.select(columns).matrix(), self.between[:, columns]
        scales = np.outer(self.scales[columns], self.scales[columns])
        return self._pair(within, within + between.T @ between, scales)


def check_n_features(n_features: Any, available: int, what: str = "feature(s)") -> int:
    if check_count("n_features", n_features) > available:
        raise ValueError(f"n_features is {n_features}, but X has only {available} {what}.")
    return int(n_features)


def beyond_rank(n_features: int, rank: int) -> ValueError:
    return ValueError(
        f"n_features is {n_features}, but the rank of X allows only {rank}: the other columns are "
        "constant or collinear, or there are too few rows."
    )
