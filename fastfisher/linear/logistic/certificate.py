"""A proven bound on how far a point's objective is above the least.

The dual's variables are probabilities qᵢ for each row, which must give each class its total weight
if there is an intercept. With the point's own probabilities pᵢ, the duality gap is

    ½‖w + C·Σ sᵢ(qᵢ − yᵢ)x̃ᵢ‖² + C·Σ sᵢ·KL(qᵢ ‖ pᵢ).

We take for q the linear prediction of p after a step V. With the gradient g and the loss's Hessian
H, the first term is ½‖g + H·V‖², and the second at most V·H·V, since KL ≤ χ². Taking q = p would
leave ½‖g‖², which for a column of large units is never small, even at the optimum.
"""

import numpy as np

from ...kernels.jit import Array
from .objective import Objective, Point
from .preconditioners import Factor

_LARGEST_CORRECTION = 0.25  # Of an intercept. With the step's own move, q stays non-negative.


def intercept_step(objective: Objective, point: Point, slopes: Array) -> Array:
    """The move of the intercepts (K,) that cancels those slopes; infinite if none does."""
    step = np.zeros(len(slopes))
    if not objective.has_intercept:
        return step
    H = point.intercept_hessian
    if len(slopes) == 1:
        return -slopes / H[0, 0] if H[0, 0] > 1e-290 else step + np.inf
    free = np.arange(len(slopes)) != objective.reference
    factor = Factor(H[free][:, free])
    if factor.ridge or not H.diagonal().min() > 1e-290:
        return step + np.inf
    step[free] = -factor.solve(slopes[None, free])[0]
    return step


def duality_gap(
    objective: Objective, point: Point, step: Array, intercept_slopes: Array, trace: float
) -> float:
    """The gap, in one pass; infinite if the step is too long to give probabilities.

    `intercept_slopes` (K,) are about those left after the step. `trace` is at least Σ sᵢ‖x̃ᵢ‖².
    """
    V = step.copy()
    V[-1] += intercept_step(objective, point, intercept_slopes)
    if not np.isfinite(V[-1]).all():
        return np.inf
    product = objective.multiply(point, V)
    residual = product.vector
    residual += point.gradient
    objective.balance(residual)
    # Rounding leaves the classes' totals a little off. The move that would mend them is bounded.
    correction = intercept_step(objective, point, residual[-1])
    if not product.is_short or not np.abs(correction).max() <= _LARGEST_CORRECTION:
        return np.inf
    length = np.sqrt(abs(correction @ residual[-1]))
    norm = np.sqrt(objective.squared_weights(residual)) + np.sqrt(objective.C * trace / 2) * length
    return norm**2 / 2 + (np.sqrt(product.quadratic) + length) ** 2
