"""One fit with a pooled covariance, inside the batched loop."""

import numpy as np

from ..jit import Array, helper
from ..prediction.scores import dot_scores
from ..statistics.merging import first_out_of_range
from ..statistics.wide import row_products
from .collinear import solve_collinear
from .fold_moments import Moments, Options, Sample, Total, pooled_moments, size_of, wide_moments
from .policy import class_priors, sample_size
from .solve import column_scales, evidence_offsets, solve_pooled
from .temperature import choose_temperature, effective_dimension


@helper
def _products(A: Array, B: Array, d: int) -> Array:
    """A[:, :d] @ B[:, :d].T"""
    products = np.empty((len(A), len(B)))
    for i in range(len(A)):
        for k in range(len(B)):
            product = 0.0
            for j in range(d):
                product += A[i, j] * B[k, j]
            products[i, k] = product
    return products


@helper
def _score_scatter(moments: Moments, coef: Array, is_wide: bool) -> Array:
    """The within-class scatter of the scores."""
    d = coef.shape[1]
    if is_wide:
        scores = _products(coef, moments.scatter, d)
        return _products(scores, scores, scores.shape[1])
    for i in range(d):
        for j in range(i):
            moments.scatter[i, j] = moments.scatter[j, i]
    return _products(_products(coef, moments.scatter[:d], d), coef, d)


@helper
def pooled_fold(sample: Sample, total: Total, test: Array, options: Options, out: tuple) -> bool:
    """The scores are the evidence, before the priors and the temperature."""
    scores, counts, facts = out
    n, d, n_classes = len(sample.rows), sample.X.shape[1], sample.n_classes
    is_wide = d > 32 + 2 * n
    moments = wide_moments(sample) if is_wide else pooled_moments(sample, total)
    size, n_present = size_of(moments, sample.whole_weights, options.unbiased)
    priors = np.empty((1, n_classes))
    if not class_priors(moments.counts.reshape((1, -1)), options.priors, priors):
        return False
    if n_present < 2 or size.dof <= 0 or first_out_of_range(moments.diagonal, moments.means) >= 0:
        return False

    scaling = column_scales(moments.diagonal, moments.means, moments.counts)
    problem = scaling, size, options.shrinkage, moments.means, moments.counts, priors[0]
    if is_wide:
        gram = row_products(moments.scatter, np.arange(n), np.zeros(d), scaling.within, 0, d)
        fit = solve_pooled(gram, moments.scatter, *problem)
    else:
        fit = solve_pooled(moments.scatter, None, *problem)
    shrinkage, p = fit.factorization.shrinkage, scaling.n_varying
    if not fit.factorization.ok:
        is_collinear = shrinkage == 0 and scaling.n_deciding == 0 and p <= size.dof
        if is_wide or not (is_collinear and solve_collinear(moments.scatter, scaling, size, fit)):
            return False

    temperature = 1.0
    if options.tempered and shrinkage > 0:
        class_sizes = np.empty(n_classes)
        for k in range(n_classes):
            class_sizes[k] = sample_size(moments.counts[k], moments.n_rows[k], sample.whole_weights)
        temperature = choose_temperature(
            _products(fit.coef, fit.gaps, d),
            _score_scatter(moments, fit.coef, is_wide),
            effective_dimension(fit.factorization, p),
            shrinkage,
            options.shrinkage,
            p,
            size,
            class_sizes,
            priors[0],
            len(options.priors) > 0,
        )
    coef, offset, separation = fit.coef, evidence_offsets(fit.coef, fit.gaps), 0.0
    for j in range(d):
        separation += coef[0, j] * fit.gaps[0, j]
    for k in range(n_classes):
        counts[k] = moments.counts[k]
    facts[0], facts[1], facts[2] = separation, size.dof, temperature
    if len(facts) > 3:  # There is room for the centre, and each score's weights and offset.
        for j in range(d):
            facts[3 + j] = fit.centre[j]
        for k in range(len(coef)):
            for j in range(d + 1):
                facts[3 + d + k * (d + 1) + j] = coef[k, j] if j < d else offset[k]
    found, finite = dot_scores(sample.X, test, fit.centre, coef, offset)
    for i in range(len(test)):
        for k in range(len(coef)):
            scores[i, k] = found[i, k]
    return finite
