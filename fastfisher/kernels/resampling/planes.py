"""The test rows' scores under a whole batch of linear fits."""

from typing import NamedTuple

import numpy as np

from ..blocks import new_block
from ..jit import Array, kernel
from ..prediction.scores import multiply
from .loop import PackedFolds, PackedViews, view_table


class Planes(NamedTuple):
    """The scores gain·(x − centre) @ coef.T + offset. Narrow views leave columns of zeros."""

    coef: Array  # (views, candidates, folds, scores, d)
    centre: Array  # (views, folds, d)
    gain: Array  # (views, candidates, folds)
    offset: Array  # (views, candidates, folds, scores)


@kernel
def score_own_view(views: PackedViews, folds: PackedFolds, planes: Planes, failed: Array) -> Array:
    """Scores of views × candidates × 1 × test rows × scores. One that is not finite marks its fit
    as `failed`."""
    coef, centre, gain, offset = planes
    n_views, n_candidates, n_folds, width = offset.shape
    scores = np.empty((n_views, n_candidates, 1, len(folds.tests), width))
    for v in range(n_views):
        X = view_table(views, v)
        for c in range(n_candidates):
            for f in range(n_folds):
                for k in range(width):
                    weights, origin, poison = coef[v, c, f, k], centre[v, f], 0.0
                    for i in range(np.uintp(folds.starts[f]), np.uintp(folds.starts[f + 1])):
                        row, score = np.uintp(folds.tests[i]), 0.0
                        for j in range(X.shape[1]):
                            score += (X[row, j] - origin[j]) * weights[j]
                        poison += 0.0 * score
                        scores[v, c, 0, i, k] = gain[v, c, f] * score + offset[v, c, f, k]
                    failed[v, f] |= poison != 0
    return scores


@kernel
def score_all_views(
    rows: Array, origin: Array, n_tested: int, folds: PackedFolds, planes: Planes, failed: Array
) -> Array:
    """The same on each of `n_tested` views, by products of matrices.

    rows[i] is a block of features × views: row i in every view, less `origin` (d,).
    """
    coef, centre, gain, offset = planes
    n_views, n_candidates, n_folds, width = offset.shape
    d, height = len(origin), n_views * n_candidates * width
    scores = np.empty((n_views, n_candidates, n_tested, len(folds.tests), width))
    weights, constants = new_block(height, d), np.empty(height)
    products = new_block(8 * len(weights), n_tested).reshape((8, len(weights), -1))
    for f in range(n_folds):
        for at in range(height):
            v, c, k = at // (n_candidates * width), at // width % n_candidates, at % width
            shift = 0.0
            for j in range(d):
                weights[at, j] = gain[v, c, f] * coef[v, c, f, k, j]
                shift += weights[at, j] * (origin[j] - centre[v, f, j])
            constants[at] = shift + offset[v, c, f, k]
        for first in range(folds.starts[f], folds.starts[f + 1], 8):  # A cache line of scores.
            count = min(8, folds.starts[f + 1] - first)
            for i in range(count):
                multiply(
                    weights, height, d, rows[folds.tests[first + i]], n_tested, False, products[i]
                )
            for at in range(height):
                v, c, k = at // (n_candidates * width), at // width % n_candidates, at % width
                target, poison = scores[v, c], 0.0
                for t in range(n_tested):
                    for i in range(count):
                        product = products[i, at, t]
                        poison += 0.0 * product
                        target[t, np.uintp(first + i), np.uintp(k)] = product + constants[at]
                failed[v, f] |= poison != 0
    return scores
