"""A covariance estimate, and the choice of whitening that its rank and shape call for."""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist

from ..kernels.jit import Array
from ..kernels.solve import choose_shrinkage, column_scales, factor_scatter
from ..parallel import interruptible
from ..statistics.scatter import Full, Scatter
from .whitening import Cholesky, Decided, Spectral, Spectrum, Whitening

# Class means, in within-class standard deviations, that differ by less along a null direction are
# equal. Such a direction may still vary by the root of NULL_EIGENVALUE.
_EQUAL_MEANS = 1e-4


# A direction that separates classes exactly puts them this many times further apart, in squared
# distance, than all others do. Larger would cost the scores of the remaining classes their digits.
_DECISIVE = 1e6


class Covariance:
    """scatter / divisor, on `dof` degrees of freedom, about classes with those means and counts."""

    def __init__(
        self, scatter: Scatter, divisor: float, dof: float, means: Array, counts: Array
    ) -> None:
        self.scatter, self.divisor, self.dof = scatter, divisor, dof
        self.means, self.counts = means, counts
        self.within_scales, self.between_scales, self.n_varying, self.n_deciding = column_scales(
            scatter.diagonal(), means, counts
        )
        self.scales = self.within_scales * divisor**0.5

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum(self.scatter, self.within_scales)

    def matrix(self, shrinkage: float) -> Array:
        """(1 − g)·Σ + g·diag(Σ)."""
        matrix = self.scatter.matrix() * ((1 - shrinkage) / self.divisor)
        np.fill_diagonal(matrix, self.scatter.diagonal() / self.divisor)
        return matrix

    def whitening(self, setting: float) -> Whitening:
        """Under a shrinkage or a code for choosing one."""
        usual: Whitening | None = None
        if isinstance(self.scatter, Full):
            arguments = self.scatter.values, self.within_scales, self.n_varying, setting, self.dof
            U, shrinkage, sound = interruptible(
                lambda: factor_scatter(*arguments), len(self.scales) ** 3 / 200
            )
            if sound:
                usual = Cholesky(U, self.scales, shrinkage, self.n_varying)
        if usual is None:
            squares = float(self.spectrum.values @ self.spectrum.values)
            shrinkage = choose_shrinkage(setting, self.n_varying, self.dof, squares)
            usual = Spectral(self.spectrum, self.scales, shrinkage)
        if self.n_deciding == 0 and usual.rank == self.n_varying:
            return usual
        axes = self._deciding_axes(usual)
        return Decided(usual, axes) if len(axes) else usual

    def _deciding_axes(self, usual: Whitening) -> Array:
        """The directions without variance along which the class means differ, scaled to decide."""
        means = self.means[self.counts > 0]
        gaps = means - means[0]
        null, tolerance = gaps * self.between_scales, _EQUAL_MEANS
        if usual.rank < self.n_varying:
            standardized = gaps * self.scales
            null += standardized - self.spectrum.combine(self.spectrum.along(standardized))
            tolerance += 1e-9 * np.abs(standardized).max()
        _, sizes, directions = np.linalg.svd(null, full_matrices=False)
        axes = directions[sizes > tolerance] * (self.scales + self.between_scales)
        if len(axes) == 0:
            return axes
        apart = pdist(gaps @ axes.T)
        nearest = apart[apart >= min(tolerance, apart.max())].min()
        furthest = 4 * np.square(usual.whiten(gaps)).sum(axis=1).max()
        return axes * (np.sqrt(_DECISIVE * (1 + furthest)) / nearest)
