"""One fit with a covariance for each class, inside the batched loop."""

import numpy as np

from ..blocks import add_row, scale_row
from ..jit import Array, helper
from ..statistics.merging import first_out_of_range
from .fold_moments import Options, Sample, Total, diagonal_of, sample_moments, size_of
from .policy import class_size, pooling_weights
from .solve import column_scales, factor_scatter, log_determinant, substitute


@helper
def _class_of(sample: Sample, k: int) -> Sample:
    """The rows of class k, as a sample of one class."""
    n, is_weighted = len(sample.rows), len(sample.weights) > 0
    index, weights, count = np.empty(n + 1, np.intp), np.empty(n + 1), 0
    for i in range(n):
        index[count] = sample.rows[i]
        if is_weighted:
            weights[count] = sample.weights[i]
        count += sample.codes[i] == k
    codes, weights = np.zeros(count, sample.codes.dtype), weights[: count * is_weighted]
    return Sample(sample.X, index[:count], codes, weights, sample.whole_weights, 1)


@helper
def quadratic_fold(sample: Sample, total: Total, test: Array, options: Options, out: tuple) -> bool:
    """The scores are each class's squared distance, plus its log-determinant if the model says."""
    scores, counts, _ = out
    X, d, n_classes, pooling = sample.X, sample.X.shape[1], sample.n_classes, options.pooling
    pooled = sample_moments(sample, pooling > 0)
    pooled_size = size_of(pooled, sample.whole_weights, options.unbiased)[0]
    gaps, mean_log_det = np.empty((len(test), d)), 0.0
    for k in range(n_classes):
        counts[k] = pooled.counts[k]
        if pooled.n_rows[k] < 2:
            return False
        own = sample_moments(_class_of(sample, k), True)
        size = class_size(
            counts[k], own.n_rows[0], sample.whole_weights, options.unbiased, pooling, pooled_size
        )
        own_weight, pooled_weight = pooling_weights(pooling, size, pooled_size)
        for j in range(d if pooling > 0 else 0):
            scale_row(own.scatter, j, own_weight, d)
            add_row(own.scatter, j, pooled_weight, pooled.scatter, j, j, d)
        diagonal = diagonal_of(own.scatter, d)
        scaling = column_scales(diagonal, own.means, own.counts)
        U, _, _, _, ok = factor_scatter(own.scatter, scaling, size, options.shrinkage)
        if scaling.n_varying < d or not ok or first_out_of_range(diagonal, own.means) >= 0:
            return False
        log_det = log_determinant(U, scaling.within, size.divisor) if options.log_dets else 0.0
        for i in range(len(test)):
            for j in range(d):
                gaps[i, j] = X[test[i], j] - own.means[0, j]
        white = substitute(U, scaling.within, gaps, ok, not ok)  # Literals would compile it anew.
        for i in range(len(test)):
            squares = 0.0
            for j in range(d):
                squares += white[i, j] * white[i, j]
            scores[i, k] = size.divisor * squares + log_det
            if not scores[i, k] < np.inf:
                return False
        mean_log_det += log_det / n_classes
    for i in range(len(test)):
        for k in range(n_classes):
            scores[i, k] -= mean_log_det
    return True
