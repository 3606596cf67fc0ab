"""One fit with a covariance for each class, inside the refit loop."""

import numpy as np

from .blocks import add_row
from .fold_moments import diagonal_of, in_range, moments, sizes
from .jit import Array, helper
from .solve import column_scales, factor_scatter, substitute


@helper
def quadratic_fold(
    X: Array,
    train: Array,
    codes: Array,
    weights: Array,
    test: Array,
    model: tuple,
    total: tuple,
    out: tuple,
) -> bool:
    """The scores are each class's squared distance, plus its log-determinant if the model says."""
    _, shrinkage, unbiased, pooling, log_dets = model
    scores, fold_counts, _ = out
    n, d, n_classes = len(train), X.shape[1], len(fold_counts)
    counts, members, means, pooled = moments(X, train, codes, weights, n_classes, pooling > 0)
    pooled_dof, pooled_divisor = sizes(counts, members, unbiased)
    rows, own_weights, gaps = np.empty(n, np.intp), np.empty(len(weights)), np.empty((len(test), d))
    mean_log_det = 0.0
    for k in range(n_classes):
        fold_counts[k], count = counts[k], 0
        for i in range(n):
            rows[count] = train[i]
            if len(weights):
                own_weights[count] = weights[i]
            count += codes[i] == k and count < n - 1
        if members[k] < 2 or count == n - 1:
            return False
        own = moments(X, rows[:count], np.zeros(count, codes.dtype), own_weights[:count], 1, True)
        (dof, divisor), scatter = sizes(own[0], own[1], unbiased), own[3]
        for j in range(d if pooling > 0 else 0):
            add_row(scatter, j, -pooling, scatter, j, j, d)
            add_row(scatter, j, pooling * divisor / pooled_divisor, pooled, j, j, d)
        diagonal = diagonal_of(scatter, d)
        scales, _, p, _ = column_scales(diagonal, own[2], own[0])
        U, _, sound = factor_scatter(
            scatter, scales, p, shrinkage, pooled_dof if pooling > 0 else dof
        )
        if p < d or not sound or not in_range(diagonal):
            return False
        log_det = -d * np.log(divisor)
        for j in range(d):
            log_det += 2 * np.log(U[j, j] / scales[j])
            for i in range(len(test)):
                gaps[i, j] = X[test[i], j] - means[k, j]
        white = substitute(U, scales, gaps, sound, not sound)
        for i in range(len(test)):
            squares = 0.0
            for j in range(d):
                squares += white[i, j] * white[i, j]
            scores[i, k] = divisor * squares + log_dets * log_det
            if not scores[i, k] < np.inf:
                return False
        mean_log_det += log_dets * log_det / n_classes
    for i in range(len(test)):
        for k in range(n_classes):
            scores[i, k] -= mean_log_det
    return True
