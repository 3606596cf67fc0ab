"""One fit with a pooled covariance, inside the refit loop."""

import numpy as np

from .blocks import add_products, add_row, add_tiles, load_rows, new_block, row_dot, scale_row
from .fold_moments import diagonal_of, in_range, moments, sizes
from .jit import Array, helper
from .scores import dot_scores, subtract_row
from .simd import LANES, any_layout, load, splat, store
from .solve import (
    SAFE_PIVOT,
    choose_shrinkage,
    column_scales,
    contrasts,
    factor_scatter,
    substitute,
)
from .triangular import cholesky, substitute_back, substitute_forward
from .wide import centre_columns


@helper
def _solve_wide(
    centred: Array, scales: Array, p: int, shrinkage: float, dof: float, gaps: Array
) -> tuple[Array, bool]:
    """gaps times the inverse shrunk scatter, through the Gram matrix (Woodbury's identity)."""
    (n, d), width = centred.shape, len(gaps)
    Zt, U, B, C = new_block(d, n), new_block(n, n), new_block(width, d), new_block(width, n)
    for j in range(d):
        for i in range(n):
            Zt[j, i] = centred[i, j] * scales[j]
        for k in range(width):
            B[k, j] = gaps[k, j] * scales[j]
    add_products(U, 1.0, Zt, d, n)
    squares = 0.0
    for i in range(n):
        for j in range(i, n):
            squares += U[i, j] * U[i, j] * (1 if i == j else 2)
    g = choose_shrinkage(shrinkage, p, dof, squares)
    for i in range(n):
        add_row(U, i, -g, U, i, i, n)
        U[i, i] += g
    coef = np.empty((width, d))
    if g < 1e-5 or not cholesky(U, n, SAFE_PIVOT):
        return coef, False
    add_tiles(C, 1.0 - g, any_layout(B), Zt, d, (0, width), (0, n))
    substitute_forward(U, C, width, n)
    substitute_back(U, C, width, n)
    for k in range(width):
        for j in range(d):
            coef[k, j] = (B[k, j] - row_dot(C, k, Zt, j, n)) * scales[j] / g
    return coef, True


@helper
def _centre(X: Array, train: Array, codes: Array, weights: Array, n_classes: int) -> tuple:
    """Like `block_moments`, with the centred rows in place of the scatter, and its diagonal."""
    n, d = len(train), X.shape[1]
    weights = weights if len(weights) else np.ones(n)
    counts, members, anchors = (
        np.zeros(n_classes),
        np.zeros(n_classes),
        np.zeros(n_classes, np.intp),
    )
    for i in range(n):
        k = codes[i]
        anchors[k] = i if members[k] == 0 or weights[i] > weights[anchors[k]] else anchors[k]
        counts[k], members[k] = counts[k] + weights[i], members[k] + (weights[i] > 0)
    means, centred, diagonal = np.zeros((n_classes, d)), np.empty((n, d)), np.zeros(d)
    centre_columns(X, train, codes, weights, counts, anchors, 0, d, means, centred)
    for i in range(n):
        for j in range(d):
            diagonal[j] += centred[i, j] * centred[i, j]
    return counts, members, means, centred, diagonal


@helper
def total_moments(X: Array, train: Array, weights: Array) -> tuple[Array, Array, Array]:
    """As blocks: the rows less their mean, that mean, and their scatter. No labels change these."""
    n, d = len(train), X.shape[1]
    _, _, mean, scatter = moments(X, train, np.zeros(n, np.uint8), weights, 1, True)
    centred = new_block(n, d)
    load_rows(X, train, 0, n, centred)
    subtract_row(centred, n, d, mean, 0, centred)
    return centred, mean, scatter


@helper
def _within(
    X: Array, train: Array, codes: Array, weights: Array, n_classes: int, total: tuple
) -> tuple:
    """`block_moments`, as the total scatter less the class means' if `total` is not empty.
    Where that would cancel, from the rows after all."""
    (centred, mean, whole), d = total, X.shape[1]
    if len(centred):
        counts, members = np.zeros(n_classes), np.zeros(n_classes)
        sums, means, scatter = new_block(n_classes, d), new_block(n_classes, d), whole.copy()
        for i in range(len(train)):
            k, weight = np.uintp(codes[i]), weights[i] if len(weights) else 1.0
            counts[k], members[k] = counts[k] + weight, members[k] + (weight > 0)
            for j in range(0, d, LANES):
                store(sums, k, j, load(sums, k, j) + splat(weight) * load(centred, i, j))
        for c in range(n_classes):
            if counts[c] > 0:
                add_row(means, c, 1.0, mean, 0, 0, d)
                add_row(means, c, 1.0 / counts[c], sums, c, 0, d)
                scale_row(sums, c, 1.0 / np.sqrt(counts[c]), d)
        add_products(scatter, -1.0, sums, n_classes, d)
        safe = True
        for j in range(d):
            safe &= 16 * scatter[j, j] >= whole[j, j]
        if safe:
            return counts, members, means, scatter
    return moments(X, train, codes, weights, n_classes, True)


@helper
def pooled_fold(
    X: Array,
    train: Array,
    codes: Array,
    weights: Array,
    test: Array,
    model: tuple,
    total: tuple,
    out: tuple,
) -> bool:
    priors, shrinkage, unbiased, _, _ = model
    scores, fold_counts, facts = out
    d, n_classes = X.shape[1], len(fold_counts)
    wide = d > 32 + 2 * len(train)
    if wide:
        counts, members, means, scatter, diagonal = _centre(X, train, codes, weights, n_classes)
    else:
        counts, members, means, scatter = _within(X, train, codes, weights, n_classes, total)
        diagonal = diagonal_of(scatter, d)
    shares, whole, present = np.empty(n_classes), 0.0, 0
    for k in range(n_classes):
        fold_counts[k] = counts[k]
        shares[k] = priors[k] * (counts[k] > 0) if len(priors) else counts[k]
        whole, present = whole + shares[k], present + (counts[k] > 0)
    dof, divisor = sizes(counts, members, unbiased)
    scales, _, p, n_deciding = column_scales(diagonal, means, counts)
    if present < 2 or dof <= 0 or whole == 0 or n_deciding or not in_range(diagonal):
        return False
    for k in range(n_classes):
        shares[k] /= whole
    centre, gaps = contrasts(means, counts, shares, d)
    if wide:
        coef, sound = _solve_wide(scatter, scales, p, shrinkage, dof, gaps)
    else:
        U, _, sound = factor_scatter(scatter, scales, p, shrinkage, dof)
        coef = substitute(U, scales, gaps, sound, sound)
    offset = np.zeros(len(coef))
    for k in range(len(coef)):
        separation = 0.0
        for j in range(d):
            coef[k, j] *= divisor
            separation += coef[k, j] * gaps[k, j]
        offset[k], facts[0], facts[1] = -separation / 2 if n_classes > 2 else 0.0, separation, dof
    if len(facts) > 2:  # There is room for the centre, and each score's weights and offset.
        for j in range(d):
            facts[2 + j] = centre[j]
        for k in range(len(coef)):
            for j in range(d + 1):
                facts[2 + d + k * (d + 1) + j] = coef[k, j] if j < d else offset[k]
    found, finite = dot_scores(X, test, centre, coef, offset)
    for i in range(len(test)):
        for k in range(len(coef)):
            scores[i, k] = found[i, k]
    return sound and finite
