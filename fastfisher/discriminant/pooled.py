"""The solution for classes that share one covariance."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ..inputs.matrix import Matrix
from ..inputs.training import require_two_classes
from ..kernels.blocks import as_block, new_vectors
from ..kernels.jit import Array
from ..kernels.scores import shared_distances
from ..kernels.solve import contrasts
from ..rules import LinearRule, Rule
from ..statistics.stats import ClassStats
from .covariance import Covariance
from .settings import Settings, prior_offsets
from .whitening import Cholesky, Decided, Whitening


def pooled_covariance(stats: ClassStats, unbiased: bool = True) -> Covariance:
    n_classes = require_two_classes(stats.classes, stats.counts)
    size, boost = stats.sample_size()
    if size <= n_classes:
        raise ValueError(
            "Cannot estimate the within-class covariance: every class has a single sample "
            f"(n_samples={size:g}, n_classes={n_classes}). Give at least one class a second "
            "sample, or check that y holds class labels rather than row IDs."
        )
    dof = size - n_classes
    divisor = (dof if unbiased else size) / boost
    return Covariance(stats.within, divisor, dof, stats.means, stats.counts)


def _check_n_axes(n_axes: int, stats: ClassStats) -> None:
    most = min(len(stats.classes) - 1, stats.n_features)
    if n_axes > most:
        raise ValueError(
            f"n_components is {n_axes}, but {len(stats.classes)} classes and "
            f"n_features={stats.n_features} give at most {most} axes."
        )


def whiten_rows(whitening: Whitening, centre: Array, matrix: Matrix, span: tuple) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        white = whitening.whiten(matrix.dense(*span) - centre)
    if not (np.abs(white) < 1e150).all():
        matrix.raise_not_finite()
    return white


class PooledDistances(Rule):
    """Squared Mahalanobis distances to `means`, under one covariance."""

    def __init__(self, whitening: Whitening, centre: Array, means: Array) -> None:
        self.whitening, self.centre, self.width = whitening, centre, len(means)
        self.targets = whitening.whiten(means - centre)

    @cached_property
    def _blocks(self) -> tuple[Array, Array, int, bool, Array]:
        W, upper = (
            self.whitening.whiten(np.eye(len(self.centre))),
            isinstance(self.whitening, Cholesky),
        )
        return (
            as_block(self.centre[None]),
            as_block(W),
            W.shape[1],
            upper,
            as_block(self.targets, new_vectors),
        )

    def cost(self, matrix: Matrix) -> float:
        return 4 + matrix.d * (0.3 + self.width / 16 + min(matrix.d, 1000) / 80)

    def scores(self, matrix: Matrix, start: int, stop: int) -> Array:
        if self.whitening.is_wide or self.whitening.rank == 0:
            white = whiten_rows(self.whitening, self.centre, matrix, (start, stop))
            return cdist(white, self.targets, "sqeuclidean")
        X, rows = matrix.block(start, stop)
        distances, finite = shared_distances(X, rows, *self._blocks)
        if not finite:
            matrix.raise_not_finite()
        return distances


class Axes(NamedTuple):
    """The canonical axes."""

    scalings: Array  # d × r, each of unit within-class variance.
    centre: Array
    spreads: Array  # The prior-weighted variance of the class means along each.


class PooledSolution:
    """Fisher's linear scores for each class, and on demand the canonical axes and distances."""

    def __init__(
        self, stats: ClassStats, settings: Settings, covariance: Covariance | None = None
    ) -> None:
        """A `covariance` that is passed shares its factorisation with other solutions."""
        self.stats, self.settings = stats, settings
        self.covariance = covariance or pooled_covariance(stats, settings.unbiased)
        self.priors = settings.priors_for(stats.counts)
        self.whitening = self.covariance.whitening(settings.shrinkage)
        self.shrinkage = self.whitening.shrinkage
        self.centre, self.gaps = contrasts(stats.means, stats.counts, self.priors, stats.n_features)
        if settings.n_axes is not None:
            _check_n_axes(settings.n_axes, stats)
        if settings.reduced:
            scalings = self.axes.scalings[:, : settings.n_axes]
            self.coef = self.gaps @ scalings @ scalings.T
        else:
            self.coef = self.whitening.solve(self.gaps)
        offset = prior_offsets(self.priors)
        if len(self.coef) > 1:
            offset -= np.einsum("kj,kj->k", self.coef, self.gaps) / 2
        self.rule = LinearRule(self.coef, self.centre, offset)

    @property
    def separation(self) -> float:
        """For two classes, the squared Mahalanobis distance between their means."""
        return float(self.coef[0] @ self.gaps[0])

    @property
    def dimensions(self) -> int:
        """The degrees of freedom of a member's squared distance from its class's mean."""
        return self.whitening.rank

    @cached_property
    def covariance_matrix(self) -> Array:
        return self.covariance.matrix(self.shrinkage)

    @cached_property
    def distances(self) -> Rule:
        return PooledDistances(self.whitening, self.centre, self.stats.means)

    @cached_property
    def axes(self) -> Axes:
        present = self.stats.counts > 0
        means, priors = self.stats.means[present], self.priors[present]
        centre = means[0] + priors @ (means - means[0])
        white = self.whitening.whiten(means - centre)
        deciding = len(self.whitening.axes) if isinstance(self.whitening, Decided) else 0
        n_axes = min(len(means) - 1, self.whitening.rank + deciding)
        if n_axes == 0:
            return Axes(np.zeros((len(centre), 0)), centre, np.zeros(0))
        _, sizes, directions = np.linalg.svd(np.sqrt(priors)[:, None] * white, full_matrices=False)
        directions = directions[:n_axes]
        # Each axis points away from the first class that lies clearly off its centre.
        centroids = white @ directions.T
        first = np.argmax(np.abs(centroids) > 1e-6 * np.abs(centroids).max(axis=0), axis=0)
        directions *= np.where(centroids[first, np.arange(n_axes)] > 0, -1.0, 1.0)[:, None]
        return Axes(self.whitening.whiten_back(directions).T, centre, sizes[:n_axes] ** 2)

    @cached_property
    def projection(self) -> LinearRule:
        """The scores on the first `n_axes` axes."""
        coef = np.ascontiguousarray(self.axes.scalings[:, : self.settings.n_axes].T)
        return LinearRule(coef, self.axes.centre, np.zeros(len(coef)))

    @cached_property
    def eigenvalues(self) -> Array:
        """The ratio of between- to within-class scatter along each axis, in the training rows."""
        axes = self.axes.scalings.T
        between = np.square(self.stats.between_rows() @ axes.T).sum(axis=0)
        within = self.stats.within.project(axes).diagonal()
        return between / np.maximum(within, 1e-18 * between + 1e-300)  # Finite for a deciding axis.

    @property
    def correlations(self) -> Array:
        return np.sqrt(self.eigenvalues / (1 + self.eigenvalues))
