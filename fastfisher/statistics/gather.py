"""From checked rows to `ClassStats`, a block at a time."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

import numpy as np

from ..inputs.matrix import BLOCK_CELLS, BLOCK_ROWS
from ..inputs.memory import require_memory
from ..inputs.training import TrainingData
from ..kernels.discriminant.policy import all_whole
from ..kernels.inputs.labels import group_by_code
from ..kernels.jit import Array
from ..kernels.statistics.moments import class_moments, sparse_moments
from ..kernels.statistics.wide import centre_columns
from ..parallel import run_all, run_in_waves, split
from .scatter import MOST_FOR_KERNEL, Diagonal, Factor, Full, Scatter, no_scatter
from .stats import ClassStats

Form = Literal["pooled", "per_class", "diagonal"]

_ALWAYS_FULL = 128  # Features. So small a matrix is quicker than a factor, however few the rows.
_BLAS_ROWS = 4096


class _Moments(NamedTuple):
    counts: Array  # (K,), each class's total weight.
    n_rows: Array  # (K,), its rows that have weight.
    means: Array  # (K, d)


def gather(data: TrainingData, form: Form = "pooled") -> ClassStats:
    """The statistics of `data`, or an error that names a cell or column at fault."""
    n, d = data.matrix.shape
    n_classes = len(data.classes)
    n_scatters = n_classes if form == "per_class" else 1
    is_wide = d > _ALWAYS_FULL and n < d * n_scatters
    _require_memory(data, form, is_wide)

    parts: Iterable[ClassStats]
    if form == "diagonal" and data.matrix.sparse:
        parts = [_sparse_diagonal(data)]
    elif form != "diagonal" and (is_wide or d > MOST_FOR_KERNEL):
        spans = [(0, n)] if is_wide else split(n, _BLAS_ROWS * n_scatters, 0)
        parts = (_from_centred_rows(data.take(np.arange(*span)), form) for span in spans)
    else:
        # Long enough that a part's matrices and means cost little beside its rows.
        size = 1 if form == "diagonal" else d
        most = max(min(BLOCK_ROWS, BLOCK_CELLS // d), 32 * n_classes, 12 * size * n_scatters)
        spans = split(n, most, 2 + d / 4 + d * size / 100)
        part: Callable = _class_by_class if form == "per_class" else _in_one_pass
        each = 1 + 2**15 // (d * (size * n_scatters + n_classes))
        parts = run_in_waves(lambda span: part(data, form, *span), spans, each)

    parts = iter(parts)
    stats = next(parts)
    for other in parts:
        stats = stats.merge(other)
    if (column := stats.first_bad_column()) >= 0:
        data.matrix.raise_not_finite(column)
    stats.whole_weights = len(data.weights) == 0 or all_whole(data.weights)
    return stats


def _require_memory(data: TrainingData, form: Form, is_wide: bool) -> None:
    n, d = data.matrix.shape
    n_classes = len(data.classes)
    if form == "diagonal":
        numbers = 0
    elif is_wide:
        numbers = n * d * (1 if data.matrix.in_place else 2) + 4 * min(n, d) ** 2
    else:
        numbers = 4 * d * d * (n_classes if form == "per_class" else 1)
    if numbers + n_classes * d > 2**22:
        require_memory(
            numbers + 4 * n_classes * d,
            f"The scatter of {n:,} rows and {d:,} features in {n_classes:,} classes",
            "Use LinearSVM, which needs no covariance, or keep fewer features first, for "
            "instance with SelectKBest(ff.anova).",
        )


def _stats(data: TrainingData, form: Form, moments: _Moments, scatters: list) -> ClassStats:
    counts, n_rows, means = moments
    per_class = form == "per_class"
    names = data.matrix.names
    return ClassStats(
        data.classes, counts, n_rows.astype(np.intp), means, scatters, per_class, names
    )


def _in_one_pass(data: TrainingData, form: Form, start: int, stop: int) -> ClassStats:
    X, index = data.matrix.block(start, stop)
    codes = data.codes[start:stop]
    weights = data.weights[start:stop]
    full = form == "pooled"
    *moments, scatter = class_moments(X, index, codes, weights, len(data.classes), full)
    return _stats(data, form, _Moments(*moments), [Full(scatter) if full else Diagonal(scatter[0])])


def _class_by_class(data: TrainingData, form: Form, start: int, stop: int) -> ClassStats:
    X, index = data.matrix.block(start, stop)
    order, starts = group_by_code(data.codes[start:stop], len(data.classes))
    index = index[order]
    same_code = np.zeros(stop - start, np.uint8)
    weights = data.weights[start:stop][order] if len(data.weights) else data.weights
    *moments, scatters = zip(
        *(
            class_moments(X, index[a:b], same_code, weights[a:b], 1, True)
            for a, b in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True)
        ),
        strict=True,
    )
    return _stats(data, form, _Moments(*map(np.concatenate, moments)), list(map(Full, scatters)))


def _class_sizes(data: TrainingData) -> tuple[Array, Array]:
    codes = data.codes[data.weights > 0] if len(data.weights) else data.codes
    return data.class_weights(), np.bincount(codes, minlength=len(data.classes))


def _from_centred_rows(data: TrainingData, form: Form) -> ClassStats:
    n, d = data.matrix.shape
    n_classes = len(data.classes)
    weights = data.weights if len(data.weights) else np.ones(n)
    order = np.lexsort((-weights, data.codes))  # By class, and its heaviest row is its anchor.
    codes, weights = data.codes[order], weights[order]
    starts = np.searchsorted(codes, np.arange(n_classes + 1))
    counts, n_rows = _class_sizes(data)
    X, index = data.matrix.block(0, n)
    index = index[order]
    means = np.zeros((n_classes, d))
    centred = np.empty((n, d))

    def centre(columns: tuple[int, int]) -> None:
        for start in range(*columns, step := max(64, 2**16 // n)):  # Both passes in the cache.
            stop = min(start + step, columns[1])
            centre_columns(X, index, codes, weights, counts, starts, start, stop, means, centred)

    run_all(centre, split(d, max(64, 2**25 // n), n))
    scatters: list[Scatter] = (
        [Factor(centred).compact()]
        if form == "pooled"
        else [
            Factor(centred[starts[k] : starts[k + 1]]).compact() if counts[k] else no_scatter(d)
            for k in range(n_classes)
        ]
    )
    return _stats(data, form, _Moments(counts, n_rows, means), scatters)


def _sparse_diagonal(data: TrainingData) -> ClassStats:
    X = data.matrix.data
    n, d = data.matrix.shape
    counts, n_rows = _class_sizes(data)
    n_classes = len(counts)
    order, starts = group_by_code(data.codes, n_classes)
    index = data.matrix.rows(0, n)[order]
    weights = data.weights[order] if len(data.weights) else data.weights
    means = np.empty((n_classes, d))

    def scatter_of(classes: tuple[int, int]) -> Array:
        at = slice(*classes)
        return sparse_moments(
            X.indptr, X.indices, X.data, index, weights, starts[at.start :], counts[at], means[at]
        )

    squares, *others = run_all(scatter_of, split(n_classes, n_classes, d + 30 * n / n_classes))
    for other in others:
        squares += other
    scatter = Diagonal(np.maximum(squares, 0.0, out=squares))
    return _stats(data, "diagonal", _Moments(counts, n_rows, means), [scatter])
