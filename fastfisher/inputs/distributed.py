"""Dask arrays and dataframes as blocks of whole rows. Imported only when one is passed."""

from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from ..kernels.jit import Array
from ..parallel import own_threads
from .arrays import column_names, is_dask, real_array
from .matrix import Matrix, read_matrix

_FAN_IN = 8


def _is_array(collection: Any) -> bool:
    return isinstance(collection, da.Array)


def _whole_rows(X: Any) -> Any:
    """X with every block as wide as the table."""
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but it has {X.ndim} axes.")
    if not _is_array(X) or X.numblocks[1] == 1:
        return X
    if np.isnan(X.shape[1]):
        raise ValueError("X's columns are of unknown size. Call X.compute_chunk_sizes() first.")
    return X.rechunk({1: -1} if np.isnan(X.shape[0]) else {0: "auto", 1: -1})


def _lengths(collection: Any) -> tuple:
    """Each block's number of rows, NaN where Dask does not know it."""
    return collection.chunks[0] if _is_array(collection) else (np.nan,) * collection.npartitions


def _blocks(collection: Any) -> list:
    # Optimised apart, X and y would be partitioned differently and no longer share their source.
    blocks = collection.to_delayed(optimize_graph=False)
    return blocks.ravel().tolist() if _is_array(collection) else blocks


def _counted(collection: Any) -> tuple[int, ...]:
    """Each block's number of rows, at the price of a pass where Dask does not know it."""
    lengths = _lengths(collection)
    if np.isnan(sum(lengths)):
        return tuple(dask.compute(*map(dask.delayed(len), _blocks(collection))))
    return lengths


def _aligned_blocks(X: Any, column: Any, name: str) -> list:
    """The blocks of y or of the weights that go with X's."""
    if column is None or np.isscalar(column):
        return [column] * len(_lengths(X))
    if is_dask(column):
        if column.ndim != 1:
            raise ValueError(f"{name} should be one column, but it has {column.ndim} axes.")
        ours, theirs = _lengths(X), _lengths(column)
        if len(ours) == len(theirs) and (ours == theirs or np.isnan(sum(ours) + sum(theirs))):
            return _blocks(column)  # Unknown lengths are compared when the blocks exist.
        if np.isnan(sum(theirs)):
            blocks = zip(_blocks(column), _counted(column), strict=True)
            as_labels = dask.delayed(np.asarray)
            column = da.concatenate(
                [da.from_delayed(as_labels(b), (n,), object) for b, n in blocks]
            )
    lengths = _counted(X)
    if sum(lengths) != len(column):
        raise ValueError(
            f"X and {name} have inconsistent lengths: {sum(lengths)} rows and {len(column)}."
        )
    if is_dask(column):
        return _blocks(column.rechunk((lengths,)))
    ends = np.cumsum(lengths).tolist()
    column = getattr(column, "iloc", column)
    return [
        dask.delayed(column[end - n : end], traverse=False)
        for n, end in zip(lengths, ends, strict=True)
    ]


def _on_block(function: Callable, number: int, first_row: float, block: Any, *columns: Any) -> Any:
    """function(matrix, *columns), with the block's place added to any complaint."""
    known = not np.isnan(first_row)
    try:
        for column in columns:
            if column is not None and np.ndim(column) and len(column) != block.shape[0]:
                raise ValueError(
                    f"The chunks do not line up: X has {block.shape[0]} rows where y or the "
                    f"weights have {len(column)}."
                )
        if block.shape[0] == 0:
            return None
        matrix = read_matrix(block)
        matrix.first_row = int(first_row) if known else 0
        with own_threads(1):  # Dask already runs a task a core.
            return function(matrix, *columns)
    except ValueError as error:
        counting = "" if known else ", counting rows from its start"
        raise ValueError(f"In block {number}{counting}: {error}") from None


def _first_rows(X: Any) -> list[float]:
    return np.cumsum([0, *_lengths(X)[:-1]]).tolist()


def _sum_present(*parts: Any) -> Any:
    present = [part for part in parts if part is not None]
    return sum(present[1:], present[0]) if present else None


def sum_over_blocks(function: Callable, X: Any, y: Any, sample_weight: Any) -> Any:
    """The sum of function(matrix, y, weights) over the blocks, by a tree of merges."""
    X = _whole_rows(X)
    columns = _aligned_blocks(X, y, "y"), _aligned_blocks(X, sample_weight, "sample_weight")
    task, merge = dask.delayed(_on_block, pure=False), dask.delayed(_sum_present, pure=False)
    parts = [
        task(function, number, *arguments)
        for number, arguments in enumerate(zip(_first_rows(X), _blocks(X), *columns, strict=True))
    ]
    while len(parts) > 1:
        parts = [merge(*parts[k : k + _FAN_IN]) for k in range(0, len(parts), _FAN_IN)]
    if (total := parts[0].compute()) is None:
        raise ValueError("X has no rows: 0 sample(s) while a minimum of 1 is required.")
    return total


def example_row(X: Any) -> Matrix:
    """A row of zeros with X's columns, to check them and to learn a result's shape."""
    X = _whole_rows(X)
    names = None if _is_array(X) else column_names(X)
    if _is_array(X):
        real_array(np.zeros(0, X.dtype), "X")
    return Matrix(np.zeros((1, int(X.shape[1]))), names)


def _result_for(function: Callable, empty: Array, number: int, first: float, block: Any) -> Array:
    result = _on_block(function, number, first, block)
    return empty if result is None else result


def map_over_blocks(function: Callable[[Matrix], Array], X: Any) -> Any:
    """function(matrix) for each block, as a lazy Dask array with X's row chunks."""
    X = _whole_rows(X)
    empty = function(example_row(X))[:0]
    task, shared = dask.delayed(_result_for, pure=False), dask.delayed(function, traverse=False)
    pieces = [
        da.from_delayed(task(shared, empty, k, first, block), (n, *empty.shape[1:]), meta=empty)
        for k, (n, first, block) in enumerate(
            zip(_lengths(X), _first_rows(X), _blocks(X), strict=True)
        )
    ]
    return da.concatenate(pieces)
