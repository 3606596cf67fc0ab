"""The statistics of one training fold, inside the batched loop."""

from typing import NamedTuple

import numpy as np

from ..blocks import add_products, add_row, load_rows, new_block, scale_row
from ..jit import Array, helper
from ..prediction.scores import subtract_row
from ..simd import LANES, load, splat, store
from ..statistics.moments import block_moments
from ..statistics.wide import centre_columns
from .policy import Size, pooled_size


class Options(NamedTuple):
    """A discriminant's settings, as the loop takes them."""

    priors: Array  # (K,), or empty for the classes' shares.
    shrinkage: float
    unbiased: bool
    pooling: float
    log_dets: bool
    tempered: bool  # Whether the temperature is wanted.


class Sample(NamedTuple):
    """A fold's training rows: X[rows[i]] has codes[i] and weights[i]."""

    X: Array
    rows: Array
    codes: Array
    weights: Array  # Empty if all are one.
    whole_weights: bool
    n_classes: int


class Moments(NamedTuple):
    counts: Array  # (K,) The classes' weights.
    n_rows: Array  # (K,) Their rows of positive weight.
    means: Array  # At least K × d.
    scatter: Array  # The upper triangle of a block, or for wide data the centred rows.
    diagonal: Array  # (d,)


class Total(NamedTuple):
    """What no labeling of a fold changes, as blocks. They are empty if they are not shared."""

    centred: Array
    mean: Array
    scatter: Array


@helper
def diagonal_of(scatter: Array, d: int) -> Array:
    diagonal = np.empty(d)
    for j in range(d):
        diagonal[j] = scatter[j, j]
    return diagonal


@helper
def sample_moments(sample: Sample, full: bool) -> Moments:
    """The diagonal means nothing unless `full`."""
    X, index, codes, weights, _, n_classes = sample
    counts, n_rows, means, scatter = block_moments(X, index, codes, weights, n_classes, full)
    return Moments(counts, n_rows, means, scatter, diagonal_of(scatter, X.shape[1] * full))


@helper
def wide_moments(sample: Sample) -> Moments:
    X, index, codes, weights, _, n_classes = sample
    n, d = len(index), X.shape[1]
    weights = weights if len(weights) else np.ones(n)
    counts, n_rows = np.zeros(n_classes), np.zeros(n_classes)
    anchors = np.zeros(n_classes, np.intp)
    for i in range(n):
        k = codes[i]
        anchors[k] = i if n_rows[k] == 0 or weights[i] > weights[anchors[k]] else anchors[k]
        counts[k] += weights[i]
        n_rows[k] += weights[i] > 0
    means, centred, diagonal = np.zeros((n_classes, d)), np.empty((n, d)), np.zeros(d)
    centre_columns(X, index, codes, weights, counts, anchors, 0, d, means, centred)
    for i in range(n):
        for j in range(d):
            diagonal[j] += centred[i, j] * centred[i, j]
    return Moments(counts, n_rows, means, centred, diagonal)


@helper
def total_moments(sample: Sample) -> Total:
    X, index, codes, weights, whole_weights, _ = sample
    n, d = len(index), X.shape[1]
    as_one = Sample(X, index, np.zeros(n, codes.dtype), weights, whole_weights, 1)
    moments, centred = sample_moments(as_one, True), new_block(n, d)
    load_rows(X, index, 0, n, centred)
    subtract_row(centred, n, d, moments.means, 0, centred)
    return Total(centred, moments.means, moments.scatter)


@helper
def pooled_moments(sample: Sample, total: Total) -> Moments:
    """The total scatter less the class means', if it is shared and that does not cancel."""
    X, index, codes, weights, _, n_classes = sample
    d = X.shape[1]
    if len(total.centred):
        counts, n_rows, scatter = np.zeros(n_classes), np.zeros(n_classes), total.scatter.copy()
        sums, means = new_block(n_classes, d), new_block(n_classes, d)
        for i in range(len(index)):
            k, weight = np.uintp(codes[i]), weights[i] if len(weights) else 1.0
            counts[k] += weight
            n_rows[k] += weight > 0
            for j in range(0, d, LANES):
                store(sums, k, j, load(sums, k, j) + splat(weight) * load(total.centred, i, j))
        for c in range(n_classes):
            if counts[c] > 0:
                add_row(means, c, 1.0, total.mean, 0, 0, d)
                add_row(means, c, 1.0 / counts[c], sums, c, 0, d)
                scale_row(sums, c, 1.0 / np.sqrt(counts[c]), d)
        add_products(scatter, -1.0, sums, n_classes, d)
        is_safe = True
        for j in range(d):
            is_safe &= 16 * scatter[j, j] >= total.scatter[j, j]
        if is_safe:
            return Moments(counts, n_rows, means, scatter, diagonal_of(scatter, d))
    return sample_moments(sample, True)


@helper
def size_of(moments: Moments, whole_weights: bool, unbiased: bool) -> tuple[Size, int]:
    """The size of the pooled scatter, and the number of classes that have weight."""
    weight, n_rows, n_present = 0.0, 0.0, 0
    for k in range(len(moments.counts)):
        weight += moments.counts[k]
        n_rows += moments.n_rows[k]
        n_present += moments.counts[k] > 0
    return pooled_size(weight, n_rows, n_present, whole_weights, unbiased), n_present
