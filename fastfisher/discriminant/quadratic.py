"""The solution for classes that each have their own covariance."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from ..inputs.matrix import Matrix
from ..kernels.blocks import as_block
from ..kernels.jit import Array
from ..kernels.scores import squared_distances
from ..rules import LOWEST, Rule
from ..statistics.scatter import combine
from ..statistics.stats import ClassStats
from .covariance import Covariance
from .pooled import pooled_covariance, whiten_rows
from .settings import Settings, prior_offsets
from .whitening import NULL_EIGENVALUE, Cholesky, Decided, Explicit, Whitening


class ClassDistances(Rule):
    """Squared Mahalanobis distances to each class's mean, under its own covariance.

    A class without weight has no whitening, and is infinitely far: the largest finite number.
    """

    def __init__(self, means: Array, whitenings: dict[int, Whitening]) -> None:
        self.width, self.present = len(means), np.array(list(whitenings))
        self.means, self.whitenings = means[self.present], list(whitenings.values())

    @cached_property
    def _blocks(self) -> tuple[Array, Array, int, bool]:
        identity = np.eye(self.means.shape[1])
        maps = [whitening.whiten(identity) for whitening in self.whitenings]
        height, width = as_block(maps[0]).shape
        stacked = np.zeros((len(maps), height, maps[0].shape[1]))
        stacked[:, : len(identity)] = maps
        blocks = as_block(stacked.reshape(len(maps) * height, -1)).reshape(-1, height, width)
        upper = all(isinstance(whitening, Cholesky) for whitening in self.whitenings)
        return as_block(self.means), blocks, maps[0].shape[1], upper

    def cost(self, matrix: Matrix) -> float:
        return self.width * (4 + matrix.d * min(matrix.d, 1000) / 50)

    def scores(self, matrix: Matrix, start: int, stop: int) -> Array:
        if any(whitening.is_wide or whitening.rank == 0 for whitening in self.whitenings):
            found = np.empty((stop - start, len(self.means)))
            for k, (mean, whitening) in enumerate(zip(self.means, self.whitenings, strict=True)):
                white = whiten_rows(whitening, mean, matrix, (start, stop))
                found[:, k] = np.einsum("ij,ij->i", white, white)
        else:
            X, rows = matrix.block(start, stop)
            found, finite = squared_distances(X, rows, *self._blocks)
            if not finite:
                matrix.raise_not_finite()
        if len(self.present) == self.width:
            return found
        distances = np.full((len(found), self.width), -LOWEST)
        distances[:, self.present] = found
        return distances


class QuadraticRule(Rule):
    """offset − distance² / 2."""

    def __init__(self, distances: ClassDistances, offset: Array) -> None:
        self.distances, self.offset, self.width = distances, offset, len(offset)

    def cost(self, matrix: Matrix) -> float:
        return self.distances.cost(matrix)

    def scores(self, matrix: Matrix, start: int, stop: int) -> Array:
        return quadratic_scores(self.distances.scores(matrix, start, stop), self.offset)


def quadratic_scores(distances: Array, offset: Any = 0.0) -> Array:
    """Scores from squared distances, which are overwritten, and `prior_offsets`."""
    if distances.shape[-1] == 2:
        return (distances[..., :1] - distances[..., 1:]) / 2 + offset
    distances *= np.where(offset == LOWEST, 0.0, -0.5)
    distances += offset
    return distances


class QuadraticSolution:
    """Each class's whitening, and the scores that follow."""

    def __init__(
        self,
        stats: ClassStats,
        settings: Settings,
        remedies: tuple[str, str],
        shrinkages: Array | None = None,
    ) -> None:
        """`remedies` say what helps a class with a constant column, and one with collinear ones.
        `shrinkages`, one a class, replace the setting."""
        self.stats, self.settings, self.remedies = stats, settings, remedies
        self.pooled = pooled_covariance(stats, settings.unbiased)
        self.priors = settings.priors_for(stats.counts)
        self.covariances = {k: self._covariance(k) for k in np.flatnonzero(stats.counts).tolist()}
        self.whitenings = self._whitenings(
            np.full(len(self.priors), settings.shrinkage) if shrinkages is None else shrinkages
        )
        self.distances = ClassDistances(stats.means, self.whitenings)

        self.shrinkage, log_dets = np.zeros((2, len(stats.classes)))
        for k, whitening in self.whitenings.items():
            self.shrinkage[k], self.dimensions = whitening.shrinkage, whitening.rank
            log_dets[k] = whitening.log_det if settings.log_dets else 0.0
        log_dets -= log_dets[stats.counts > 0].mean()  # So that no score depends on the units.
        offset = quadratic_scores(log_dets * (stats.counts > 0), prior_offsets(self.priors))
        self.rule = QuadraticRule(self.distances, offset)

    def _covariance(self, k: int) -> Covariance:
        stats, pooling = self.stats, self.settings.pooling
        size, boost = stats.sample_size(k)
        dof = size - 1
        divisor = ((dof if self.settings.unbiased else size) or 1.0) / boost
        own = stats.means[k : k + 1], stats.counts[k : k + 1]
        if not pooling:
            return Covariance(stats.scatters[k], divisor, dof, *own)
        shared = self.pooled.scatter.scaled(pooling * divisor / self.pooled.divisor)
        mixed = combine([stats.scatters[k].scaled(1 - pooling), shared])
        return Covariance(mixed, divisor, self.pooled.dof, *own)

    def _whitenings(self, shrinkages: Array) -> dict[int, Whitening]:
        whitenings = {}
        varying = np.any([c.scales > 0 for c in (self.pooled, *self.covariances.values())], axis=0)
        for k, covariance in self.covariances.items():
            constant = (covariance.scales == 0) & varying
            if constant.any():
                column = Matrix(self.stats.means, self.stats.feature_names)
                fault = f"is constant in {column.column_name(int(constant.argmax()))}"
                self._refuse(k, fault, self.remedies[0])
            whitenings[k] = covariance.whitening(float(shrinkages[k]))

        if any(whitening.rank < self.pooled.n_varying for whitening in whitenings.values()):
            shared = self.pooled.whitening(0.0)
            basis = shared.basis()
            whitenings = {k: self._within(basis, k, w.shrinkage) for k, w in whitenings.items()}
        elif self.pooled.n_deciding:
            shared = self.pooled.whitening(1.0)
        else:
            return whitenings
        if isinstance(shared, Decided):
            return {k: Decided(whitening, shared.axes) for k, whitening in whitenings.items()}
        return whitenings

    def _within(self, basis: Array, k: int, shrinkage: float) -> Whitening:
        """Class k's whitening on the directions (rows of `basis`) in which any class varies."""
        covariance = self.covariances[k]
        matrix = (1 - shrinkage) * covariance.scatter.project(basis)
        matrix += shrinkage * (basis * covariance.scatter.diagonal()) @ basis.T
        values, vectors = np.linalg.eigh(matrix / covariance.divisor)
        if values[0] <= 100 * NULL_EIGENVALUE * values[-1]:
            rank = np.count_nonzero(values > 100 * NULL_EIGENVALUE * values[-1])
            fault = f"varies in only {rank} of the {len(values)} directions"
            self._refuse(k, fault, self.remedies[1])
        return Explicit(basis.T @ vectors / np.sqrt(values), shrinkage, np.log(values).sum())

    def _refuse(self, k: int, fault: str, remedy: str) -> NoReturn:
        raise SingularClassError(
            f"The covariance of class {self.stats.classes.tolist()[k]!r} is singular: the class, "
            f"with {self.stats.rows[k]} sample(s), {fault} where others vary. "
            f"Use {remedy}."
        )

    @cached_property
    def covariance_matrices(self) -> Array:
        matrices = {k: c.matrix(self.shrinkage[k]) for k, c in self.covariances.items()}
        absent = np.zeros_like(next(iter(matrices.values())))
        return np.array([matrices.get(k, absent) for k in range(len(self.priors))])


class SingularClassError(ValueError):
    """A class has no covariance of its own in some direction in which the others vary."""
