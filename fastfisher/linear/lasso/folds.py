"""How the points of a path do on rows that they were not fitted to."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...inputs.matrix import Matrix
from ...inputs.training import TrainingData
from ...kernels.jit import Array
from ...parallel import split
from ...rules import LinearRule
from .solver import PathPoint

_MOST_COEFFICIENTS = 2**20  # Of the points that are scored together.
_BLOCK_CELLS = 2**17
# About 16 times a guess's loss. One wild cell in a test row would otherwise choose alpha.
_MOST_LOSS = {"logistic": 11.5, "squared_hinge": 16.0, "fisher": 2.0}


class LossCurve(NamedTuple):
    """The held-out loss at each of a path's falling alphas."""

    means: Array
    standard_errors: Array

    @classmethod
    def of(cls, sums: Array, weights: Array) -> "LossCurve":
        """From each fold's weighted sums (folds, alphas) and total weight (folds,). The standard
        error is that of the folds' weighted mean, as in glmnet."""
        sums, weights = sums[weights > 0], weights[weights > 0]
        shares = weights / weights.sum()
        by_fold = sums / weights[:, None]
        means = np.einsum("f,fa->a", shares, by_fold)
        variances = np.einsum("f,fa->a", shares, (by_fold - means) ** 2)
        return cls(means, np.sqrt(variances / max(len(weights) - 1, 1)))

    def choice(self) -> int:
        """The first point within one standard error of the least loss."""
        best = self.means.argmin()
        return int(np.argmax(self.means <= self.means[best] + self.standard_errors[best]))


def summed_losses(
    points: Sequence[PathPoint], test: TrainingData, loss: str, present: Array
) -> Array:
    """Σ sᵢ·loss over the test rows for each point, where `present` marks the classes that the
    points were fitted to. Every row's class must be among them."""
    parts = []
    for batch in _batches(points):
        features, rule = _joint_rule(batch, present)
        codes = (np.cumsum(present) - 1)[test.codes]
        cells = max(rule.width, 1 if test.matrix.sparse else len(features))
        total = np.zeros(len(batch))
        for start, stop in split(test.matrix.n, max(_BLOCK_CELLS // cells, 64), 0):
            block = _columns(test.matrix, start, stop, features)
            scores = rule.scores(block, 0, block.n).reshape(block.n, len(batch), -1)
            losses = np.minimum(_row_losses(scores, codes[start:stop], loss), _MOST_LOSS[loss])
            weights = test.weights[start:stop] if len(test.weights) else np.ones(block.n)
            total += np.einsum("i,ia->a", weights, losses)
        parts.append(total)
    return np.concatenate(parts)


def _batches(points: Sequence[PathPoint]) -> Iterator[Sequence[PathPoint]]:
    size = max(_MOST_COEFFICIENTS // max(1, *(point.coef.size for point in points)), 1)
    return (points[start : start + size] for start in range(0, len(points), size))


def _joint_rule(points: Sequence[PathPoint], present: Array) -> tuple[Array, LinearRule]:
    """The features that any point uses, and a rule on them for all the points' scores."""
    # Column 0 is always there, since a rule needs one.
    features = np.unique(np.concatenate([[0], *(point.features for point in points)]))
    coef = np.zeros((len(points), len(points[0].intercept), len(features)))
    for plane, point in zip(coef, points, strict=True):
        plane[:, np.searchsorted(features, point.features)] = point.coef
    intercepts = np.array([point.intercept for point in points])
    if len(present) > 2:
        coef, intercepts = coef[:, present], intercepts[:, present]
    coef = np.ascontiguousarray(coef.reshape(-1, len(features)))
    return features, LinearRule(coef, np.zeros(len(features)), intercepts.flatten())


def _columns(matrix: Matrix, start: int, stop: int, features: Array) -> Matrix:
    if matrix.sparse:
        return Matrix(matrix.data[matrix.rows(start, stop)]).columns(features)
    X, index = matrix.block(start, stop)
    return Matrix(np.ascontiguousarray(X[np.ix_(index, features)], dtype=np.float64))


def _row_losses(scores: Array, codes: Array, loss: str) -> Array:
    """From scores (rows, points, 1 or K), the losses (rows, points)."""
    width = scores.shape[2]
    is_own = (codes[:, None] == (np.arange(width) if width > 1 else 1))[:, None, :]
    if loss == "fisher":
        residuals = scores - is_own
        return np.einsum("iak,iak->ia", residuals, residuals) / 2
    signs = np.where(is_own, 1.0, -1.0)
    if loss == "squared_hinge":
        slacks = np.maximum(1 - signs * scores, 0)
        return np.einsum("iak,iak->ia", slacks, slacks)
    if width == 1:
        margins = (signs * scores)[:, :, 0]
        return np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0)
    scores = scores - scores.max(axis=2, keepdims=True)
    return np.log(np.einsum("iak->ia", np.exp(scores))) - scores[np.arange(len(codes)), :, codes]
