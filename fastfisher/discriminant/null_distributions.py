"""The p-values of Roy's largest root and of Box's M, for Gaussian classes that do not differ."""

import numpy as np
from scipy.special import betaln, chdtrc, digamma, fdtrc, gammaln, zeta

from ..kernels.jit import Array

_FIRST_ORDER = 1e-7  # Below it, 1 − √det loses more digits than its first-order term lacks.
_NEAR_MEAN = 0.05  # In standard deviations. At the mean itself the saddlepoint formula is 0/0.
_LOG_TINY = np.log(np.finfo(float).smallest_subnormal)
_STIRLING_FROM = 100.0  # From here on, the series' first omitted term is below rounding.


def roy_p_value(root: float, p: int, q: int, dof: float) -> float:
    """The exact probability that the largest eigenvalue of W⁻¹B exceeds `root`.

    W and B are p × p Wishart matrices with `dof` and q degrees of freedom. The distribution
    function is a Pfaffian (Chiani, 2016). In powers of x = root/(1 + root) that is too
    ill-conditioned for floats, so it is taken in orthonormal Jacobi polynomials.
    """
    if root <= 0:
        return 1.0
    n_roots, a = min(p, q), abs(p - q)
    b = max(dof - p, 0.0)  # p also counts directions without variance, so it can exceed dof.
    if n_roots == 1:
        return _f_tail(root, a + 1, b + 1)
    whole, beyond = _pfaffian_matrices(root, n_roots, a, b)
    share = np.linalg.solve(whole, beyond)
    with np.errstate(divide="ignore"):  # NumPy takes the log of a pivot, which may be zero.
        p_value = 1 - np.sqrt(abs(np.linalg.det(np.eye(len(share)) - share)))
    if p_value < _FIRST_ORDER:
        p_value = np.trace(share) / 2
    # R's p-value is a lower bound, which rounding must not cross.
    return float(np.clip(p_value, _f_tail(root, a + n_roots, b + n_roots), 1.0))


def _f_tail(ratio: float, df1: float, df2: float) -> float:
    """The probability that one chi-square over another exceeds `ratio`."""
    return float(fdtrc(df1, df2, ratio * df2 / df1))


def _pfaffian_matrices(root: float, n_roots: int, a: float, b: float) -> tuple[Array, Array]:
    """The matrix of ∫(fᵢfⱼ' − fⱼfᵢ') over (0, 1), and over (x, 1), bordered to an even size.

    f₀ is the distribution function of Beta((a + 1)/2, (b + 1)/2), and the rest are Q₀, Q₁, ...
    """
    values, slopes, off_diagonal = _jacobi_functions(root, n_roots, a, b)
    degrees, m = np.arange(n_roots), n_roots - 1
    # x(1 − x)·Qⱼ' = Σₖ Qₖ·derivative[k, j]
    steps = (degrees[1:] + (a + b) / 2) * off_diagonal[:m]
    derivative = (np.diag(steps, 1) - np.diag(steps, -1))[:, :m]

    # gram[i, j] = ∫ QᵢQⱼ/(x(1 − x)) over (x, 1). Jacobi's equation gives it off the diagonal,
    # and integration by parts gives each diagonal entry from the one before.
    eigenvalues = degrees * (degrees + a + b + 1.0)
    wronskian = np.outer(slopes, values) - np.outer(values, slopes)
    gram = (wronskian / (np.subtract.outer(eigenvalues, eigenvalues) + np.eye(n_roots)))[:m]
    products, partial = np.outer(values[:m], values[:m]), gram @ derivative
    rises = np.diag(products + partial + partial.T, 1) / steps[:-1]
    np.fill_diagonal(gram, _f_tail(root, 2 * a + 2, 2 * b + 2) + np.cumsum(np.r_[0.0, rises]))

    beta_tail = _f_tail(root, a + 1, b + 1)
    beta_scale = np.exp(betaln(a + 1, b + 1) / 2 - betaln((a + 1) / 2, (b + 1) / 2))
    whole, beyond = np.zeros((2, n_roots + 1, n_roots + 1))  # Halves: each less its transpose.
    whole[1, 0] = 2 * beta_scale
    whole[1:-1, 1:-1] = derivative[:m]
    whole[0, -1] = 1.0
    beyond[1:-1, 0] = 2 * beta_scale * gram[:, 0] + (1 - beta_tail) * values[:m]
    beyond[1:-1, 1:-1] = gram @ derivative
    beyond[:-1, -1] = np.r_[beta_tail, -values[:m]]
    size = n_roots + n_roots % 2
    return (whole - whole.T)[:size, :size], (beyond - beyond.T)[:size, :size]


def _jacobi_functions(root: float, count: int, a: float, b: float) -> tuple[Array, Array, Array]:
    """Qₖ = w·Pₖ(x) and w·Pₖ'(x) for k < count, and the off-diagonal of the Pₖ's recurrence.

    The Pₖ are orthonormal under xᵃ(1 − x)ᵇ, and w² = xᵃ⁺¹(1 − x)ᵇ⁺¹.
    """
    x, degrees = root / (1 + root), np.arange(float(count))
    total = 2 * degrees + a + b
    # The recurrence in factors, since its usual form cancels when b is in the millions.
    up = (degrees + a + 1) * (degrees + a + b + 1) / ((total + 1) * (total + 2))
    down = (degrees + 1) * (degrees + b + 1) / ((total + 2) * (total + 3))
    diagonal, off_diagonal = up + np.r_[0.0, down[:-1]], np.sqrt(up * down)

    # Each step is rescaled: with hundreds of roots, w underflows where Pₖ overflows.
    log_scale = ((a + 1) * np.log(x) - (b + 1) * np.log1p(root) - betaln(a + 1, b + 1)) / 2
    found = np.empty((count, 2))
    previous, current = np.zeros(2), np.array([1.0, 0.0])  # Each is (Pₖ, Pₖ').
    for k in range(count):
        found[k] = current * np.exp(log_scale)
        following = (x - diagonal[k]) * current + [0.0, current[0]] - previous
        following /= off_diagonal[k]
        scale = max(abs(current[0]), abs(following[0]))
        previous, current = off_diagonal[k] * current / scale, following / scale
        log_scale += np.log(scale)
    return found[:, 0], found[:, 1], off_diagonal


def box_p_value(m: float, p: int, dofs: Array) -> float:
    """The probability that Σ dofs[k]·log(|pooled covariance| / |class k's|) exceeds m.

    It is a saddlepoint approximation from M's exact cumulants, built on the chi-square that is
    M's limit in large classes. Two moments are not enough: a rare class makes the tail long.
    """
    null = _BoxNull(p, np.maximum(dofs, p))  # With fewer than p, M has no distribution.
    _, mean, variance = null.cumulant_function(1.0)
    if m <= np.finfo(float).eps ** 2 * mean:  # So small that the p-value rounds to 1.
        return 1.0
    h = (1 + null.pole) / 2
    if null.cumulant_function(h)[0] - null.origin - (1 - h) / 2 * m < _LOG_TINY:
        return 0.0  # By Chernoff's bound. Further out, the saddlepoint rounds to the pole.
    ends = mean + _NEAR_MEAN * np.sqrt(variance) * np.array([-1, 1])
    if ends[0] < m < ends[1]:
        return float(np.interp(m, ends, [null.tail(end) for end in ends]))
    return null.tail(m)


class _BoxNull:
    """The distribution of Box's M, in terms of h = 1 − 2t for the usual argument t."""

    def __init__(self, p: int, dofs: Array) -> None:
        self.df = p * (p + 1) * (len(dofs) - 1) / 2
        self.half_dofs = np.r_[dofs, dofs.sum()][:, None] / 2
        self.signs = np.r_[np.ones(len(dofs)), -1.0]
        self.shifts = np.arange(p) / 2
        self.pole = (p - 1) / dofs.min()  # E exp(tM) is finite for h above it.
        self.origin = self.cumulant_function(1.0)[0]

    def cumulant_function(self, h: float) -> Array:
        """log E exp(tM) up to a constant, and its first two derivatives in t.

        It is a signed sum of log Γ(x − shift) − x·log x + x over x = h·dof/2. The large terms
        are cancelled by hand, or millions of rows would leave no digits.
        """
        x = h * self.half_dofs
        z, log_share = x - self.shifts, np.log1p(-self.shifts / x)
        remainder, slope, curvature = _stirling_remainder(z)
        terms = [
            (z - 0.5) * log_share - (self.shifts + 0.5) * np.log(h) + remainder,
            -2 / h * x * (log_share - 0.5 / z + slope),
            (2 * x / h) ** 2 * (self.shifts / (x * z) + 0.5 / z**2 + curvature),
        ]
        return np.sum(terms, axis=2) @ self.signs

    def saddlepoint(self, m: float) -> float:
        """The h whose tilted mean is m. Newton's method in logs, where that is nearly a line."""
        gap = 1 - self.pole
        for _ in range(50):
            _, mean, variance = self.cumulant_function(self.pole + gap)
            step = np.log(mean / m) * 2 * mean / (variance * gap)
            gap *= np.exp(np.clip(step, -3, 3))
            if abs(step) < 1e-8:
                break
        return self.pole + gap

    def tail(self, m: float) -> float:
        """The tail of the chi-square value that is as rare, after Barndorff-Nielsen's r*."""
        h = self.saddlepoint(m)
        cumulant, _, variance = self.cumulant_function(h)
        t = (1 - h) / 2
        # A chi-square of df·eˢ has the same deviance where eˢ − 1 − s equals this.
        deviance = 2 * (t * m - cumulant + self.origin) / self.df
        bound = deviance + np.sqrt(2 * deviance)
        s = np.log1p(bound) if t > 0 else -bound
        for _ in range(6):  # Newton's method, from a start that is within a third.
            s -= (np.expm1(s) - s - deviance) / np.expm1(s)
        wald_ratio = t * np.sqrt(variance) / (np.expm1(s) * np.sqrt(self.df / 2))
        chi_square = self.df * np.exp(s) - 2 * np.log(wald_ratio) / np.expm1(-s)
        return float(chdtrc(self.df, max(chi_square, 0.0)))


def _stirling_remainder(z: Array) -> Array:
    """log Γ(z) − (z − ½)·log z + z − ½·log 2π, and its first two derivatives."""
    r, log_z = 1 / z, np.log(z)
    direct = [
        gammaln(z) - (z - 0.5) * log_z + z - np.log(2 * np.pi) / 2,
        digamma(z) - log_z + r / 2,
        zeta(2, z) - r - r**2 / 2,
    ]
    series = [
        r / 12 - r**3 / 360 + r**5 / 1260,
        -(r**2) / 12 + r**4 / 120 - r**6 / 252,
        r**3 / 6 - r**5 / 30 + r**7 / 42,
    ]
    return np.where(z < _STIRLING_FROM, direct, series)
