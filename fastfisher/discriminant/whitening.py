"""A covariance Σ as a map W with WWᵀ = Σ⁻¹, however singular or wide it is."""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist

from ..kernels.jit import Array
from ..kernels.solve import choose_shrinkage, column_scales, factor_scatter, substitute
from ..parallel import interruptible
from ..statistics.scatter import Factor, Full, Scatter, gram

# Eigenvalues of a correlation matrix below this share of the largest are rounding's work.
NULL_EIGENVALUE = 1e-12

# Class means, in within-class standard deviations, that differ by less along a null direction are
# equal. Such a direction may still vary by the root of NULL_EIGENVALUE.
_EQUAL_MEANS = 1e-4

# A direction that separates classes exactly puts them this many times further apart, in squared
# distance, than all others do. Larger would cost the scores of the remaining classes their digits.
_DECISIVE = 1e6


class Whitening:
    """Rows are vectors: `whiten(B)` is B W, and `whiten_back(C)` is C Wᵀ."""

    shrinkage: float
    rank: int
    log_det: float
    is_wide = False  # W has no room to exist as a matrix.

    def whiten(self, B: Array) -> Array:
        raise NotImplementedError

    def whiten_back(self, C: Array) -> Array:
        raise NotImplementedError

    def solve(self, B: Array) -> Array:
        """B Σ⁻¹."""
        return self.whiten_back(self.whiten(B))

    def basis(self) -> Array:
        """`rank` directions (rows) that are uncorrelated and of unit variance under Σ."""
        raise NotImplementedError


class Cholesky(Whitening):
    """The usual case: W = diag(scales) U⁻¹, where a constant column has scale 0."""

    def __init__(self, U: Array, scales: Array, shrinkage: float, rank: int) -> None:
        self.U, self.scales, self.shrinkage, self.rank = U, scales, shrinkage, rank

    @property
    def log_det(self) -> float:  # type: ignore[override]
        varying = self.scales > 0
        return 2 * np.log(self.U.diagonal()[: len(varying)][varying] / self.scales[varying]).sum()

    def _substitute(self, B: Array, forward: bool, back: bool) -> Array:
        B = np.ascontiguousarray(B)
        return interruptible(
            lambda: substitute(self.U, self.scales, B, forward, back), B.size * B.shape[1] / 20
        )

    def whiten(self, B: Array) -> Array:
        return self._substitute(B, True, False)

    def whiten_back(self, C: Array) -> Array:
        return self._substitute(C, False, True)

    def solve(self, B: Array) -> Array:
        return self._substitute(B, True, True)

    def basis(self) -> Array:
        return self.whiten(np.eye(len(self.scales))).T[self.scales > 0]


class Spectrum:
    """The non-zero eigenvalues of a scatter's correlation matrix, and their eigenvectors V.

    For a factor R they come from its Gram matrix, and V stays implicit as (R * scales)ᵀ `vectors`.
    """

    def __init__(self, scatter: Scatter, scales: Array) -> None:
        self.scales, self.rows = scales, scatter.values if isinstance(scatter, Factor) else None
        if isinstance(scatter, Factor):
            matrix = gram(
                scatter.values, np.arange(len(scatter.values)), np.zeros(len(scales)), scales
            )
        else:
            matrix = scatter.values * scales * scales[:, None]
        values, vectors = interruptible(lambda: np.linalg.eigh(matrix), len(matrix) ** 3 / 8)
        kept = values > NULL_EIGENVALUE * values.max(initial=0)
        self.values, self.vectors = values[kept], vectors[:, kept]
        if self.rows is not None:
            self.vectors /= np.sqrt(self.values)

    def along(self, Z: Array) -> Array:
        """Z V."""
        return (Z if self.rows is None else (Z * self.scales) @ self.rows.T) @ self.vectors

    def combine(self, C: Array) -> Array:
        """C Vᵀ."""
        Z = C @ self.vectors.T
        return Z if self.rows is None else (Z @ self.rows) * self.scales


class Spectral(Whitening):
    """For wide or singular data. One spectrum serves every shrinkage.

    Unshrunk, it is the pseudo-inverse of the correlation matrix: null directions are ignored.
    """

    def __init__(self, spectrum: Spectrum, scales: Array, shrinkage: float) -> None:
        self.spectrum, self.scales, self.shrinkage = spectrum, scales, shrinkage
        self.values = (1 - shrinkage) * spectrum.values + shrinkage
        self.rank = int(np.count_nonzero(scales)) if shrinkage else len(self.values)
        self.is_wide = spectrum.rows is not None

    @property
    def log_det(self) -> float:  # type: ignore[override]
        rest = (self.rank - len(self.values)) * np.log(self.shrinkage or 1.0)
        return np.log(self.values).sum() + rest - 2 * np.log(self.scales[self.scales > 0]).sum()

    def _power(self, Z: Array, power: float) -> Array:
        """Z times a power of the shrunk correlation matrix, which is g·I off the eigenvectors."""
        rest = self.shrinkage**power
        return rest * Z + self.spectrum.combine(
            self.spectrum.along(Z) * (self.values**power - rest)
        )

    def whiten(self, B: Array) -> Array:
        if self.shrinkage:
            return self._power(B * self.scales, -0.5)
        return self.spectrum.along(B * self.scales) / np.sqrt(self.values)

    def whiten_back(self, C: Array) -> Array:
        if self.shrinkage:
            return self._power(C, -0.5) * self.scales
        return self.spectrum.combine(C / np.sqrt(self.values)) * self.scales

    def solve(self, B: Array) -> Array:
        if self.shrinkage:
            return self._power(B * self.scales, -1.0) * self.scales
        return super().solve(B)

    def basis(self) -> Array:
        identity = (
            np.eye(len(self.scales))[self.scales > 0] if self.shrinkage else np.eye(self.rank)
        )
        return self.whiten_back(identity)


class Explicit(Whitening):
    """W given as a matrix."""

    def __init__(self, W: Array, shrinkage: float, log_det: float) -> None:
        self.W, self.shrinkage, self.log_det, self.rank = W, shrinkage, log_det, W.shape[1]

    def whiten(self, B: Array) -> Array:
        return B @ self.W

    def whiten_back(self, C: Array) -> Array:
        return C @ self.W.T

    def basis(self) -> Array:
        return self.W.T


class Decided(Whitening):
    """A whitening with extra `axes` (s × d), along which classes differ but do not vary."""

    def __init__(self, usual: Whitening, axes: Array) -> None:
        self.usual, self.axes = usual, axes
        self.shrinkage, self.rank, self.is_wide = usual.shrinkage, usual.rank, usual.is_wide
        self.log_det = usual.log_det

    def whiten(self, B: Array) -> Array:
        return np.hstack([self.usual.whiten(B), B @ self.axes.T])

    def whiten_back(self, C: Array) -> Array:
        extra = len(self.axes)
        return self.usual.whiten_back(C[:, :-extra]) + C[:, -extra:] @ self.axes

    def basis(self) -> Array:
        return self.usual.basis()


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
