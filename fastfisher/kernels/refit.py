"""The compiled refit loop: thousands of small fits, from the same steps as a single one."""

import numpy as np

from .blocks import add_products, add_row, add_tiles, load_rows, new_block, row_dot, scale_row
from .jit import Array, helper, kernel
from .moments import block_moments, centre_columns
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


@kernel
def gather_sets(X: Array, columns: Array, starts: Array) -> Array:
    """X[:, columns[starts[s] : starts[s + 1]]] for each set s, flattened and end to end."""
    n = len(X)
    tables = np.empty(n * (starts[-1] - starts[0]))
    for i in range(n):
        for s in range(len(starts) - 1):
            start, width = starts[s], starts[s + 1] - starts[s]
            at = np.uintp(n * (start - starts[0]) + i * width)
            for j in range(np.uintp(width)):
                tables[at + j] = X[i, np.uintp(columns[np.uintp(start) + j])]
    return tables


@helper
def _moments(
    X: Array, rows: Array, codes: Array, weights: Array, n_classes: int, full: bool
) -> tuple:
    """Called directly, the kernel would be compiled anew for each literal argument."""
    return block_moments(X, rows, codes, weights, n_classes, full)


@helper
def _diagonal(scatter: Array, d: int) -> Array:
    diagonal = np.empty(d)
    for j in range(d):
        diagonal[j] = scatter[j, j]
    return diagonal


@helper
def _sizes(counts: Array, members: Array, unbiased: bool) -> tuple[float, float]:
    """The degrees of freedom of those classes' scatter, and its divisor."""
    weight = rows = present = 0.0
    for k in range(len(counts)):
        weight, rows, present = weight + counts[k], rows + members[k], present + (counts[k] > 0)
    size = max(weight, rows)
    return size - present, (size - present if unbiased else size) * weight / size


@helper
def _in_range(diagonal: Array) -> bool:
    sound = True
    for value in diagonal:
        sound &= value == 0 or 1e-290 < value < 1e290
    return sound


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
def _total(X: Array, train: Array, weights: Array) -> tuple[Array, Array, Array]:
    """As blocks: the rows less their mean, that mean, and their scatter. No labels change these."""
    n, d = len(train), X.shape[1]
    _, _, mean, scatter = _moments(X, train, np.zeros(n, np.uint8), weights, 1, True)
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
    return _moments(X, train, codes, weights, n_classes, True)


@helper
def _pooled_fold(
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
        diagonal = _diagonal(scatter, d)
    shares, whole, present = np.empty(n_classes), 0.0, 0
    for k in range(n_classes):
        fold_counts[k] = counts[k]
        shares[k] = priors[k] * (counts[k] > 0) if len(priors) else counts[k]
        whole, present = whole + shares[k], present + (counts[k] > 0)
    dof, divisor = _sizes(counts, members, unbiased)
    scales, _, p, n_deciding = column_scales(diagonal, means, counts)
    if present < 2 or dof <= 0 or whole == 0 or n_deciding or not _in_range(diagonal):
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
    found, finite = dot_scores(X, test, centre, coef, offset)
    for i in range(len(test)):
        for k in range(len(coef)):
            scores[i, k] = found[i, k]
    return sound and finite


@helper
def _quadratic_fold(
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
    counts, members, means, pooled = _moments(X, train, codes, weights, n_classes, pooling > 0)
    pooled_dof, pooled_divisor = _sizes(counts, members, unbiased)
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
        own = _moments(
            X,
            rows[:count],
            np.zeros(count, codes.dtype),
            own_weights[:count],
            1,
            True,
        )
        (dof, divisor), scatter = _sizes(own[0], own[1], unbiased), own[3]
        for j in range(d if pooling > 0 else 0):
            add_row(scatter, j, -pooling, scatter, j, j, d)
            add_row(scatter, j, pooling * divisor / pooled_divisor, pooled, j, j, d)
        diagonal = _diagonal(scatter, d)
        scales, _, p, _ = column_scales(diagonal, own[2], own[0])
        U, _, sound = factor_scatter(
            scatter, scales, p, shrinkage, pooled_dof if pooling > 0 else dof
        )
        if p < d or not sound or not _in_range(diagonal):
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


def _loop_over(one_fold):  # type: ignore[no-untyped-def]
    def refit(
        tables: Array,
        starts: Array,
        labelings: Array,
        weights: Array,
        folds: tuple,
        model: tuple,
        out: tuple,
    ) -> None:
        """Fit every set of columns, under every labeling, on every fold, and score its test rows.

        `tables` and `starts` are as in `gather_sets`. `folds` is (train, its starts, test, its
        starts), with no `train` if each fold trains on all other rows. `out` is the scores, class
        counts, (separation, degrees of freedom) and soundness, by set, labeling and row or fold.
        A fit that is not sound, such as a singular one, is left to the caller.
        """
        trains, train_starts, tests, test_starts = folds
        scores, counts, facts, sound = out
        n, nothing = labelings.shape[1], np.empty((0, 0))
        for f in range(len(test_starts) - 1):
            test = tests[test_starts[f] : test_starts[f + 1]]
            train = (
                trains[train_starts[f] : train_starts[f + 1]] if len(trains) else _others(test, n)
            )
            codes, kept = (
                np.empty(len(train), labelings.dtype),
                np.empty(len(train) * (len(weights) > 0)),
            )
            for i in range(len(kept)):
                kept[i] = weights[train[i]]
            for s in range(len(starts) - 1):
                X = tables[n * (starts[s] - starts[0]) : n * (starts[s + 1] - starts[0])].reshape(
                    (n, -1)
                )
                shared = len(labelings) > 2 and X.shape[1] < len(train)
                total = _total(X, train, kept) if shared else (nothing, nothing, nothing)
                for b in range(len(labelings)):
                    for i in range(len(train)):
                        codes[i] = labelings[b, train[i]]
                    into = (
                        scores[s, b, test_starts[f] : test_starts[f + 1]],
                        counts[s, b, f],
                        facts[s, b, f],
                    )
                    sound[s, b, f] = one_fold(X, train, codes, kept, test, model, total, into)

    refit.__qualname__ = f"refit{one_fold.__name__}"
    return kernel(refit)


@helper
def _others(test: Array, n: int) -> Array:
    left_out, train, count = np.zeros(n, np.bool_), np.empty(n + 1, np.intp), 0
    for i in test:
        left_out[i] = True
    for i in range(n):
        train[count] = i
        count += not left_out[i]
    return train[:count]


refit_pooled = _loop_over(_pooled_fold)
refit_quadratic = _loop_over(_quadratic_fold)
