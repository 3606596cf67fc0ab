"""Dask arrays and dataframes as blocks of whole rows. Imported only when one is passed."""

from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from ..kernels.jit import Array
from ..parallel import own_threads
from .arrays import comes_from, is_dask, real_array
from .frames import as_names, column_list
from .matrix import Matrix, read_matrix
from .row_order import check_row_order, is_default, row_index, same_index, same_members

_FAN_IN = 8


def _is_array(collection: Any) -> bool:
    return isinstance(collection, da.Array)


def _unwrapped(value: Any) -> Any:
    """The array inside an xarray."""
    return value.data if comes_from(value, "xarray", "DataArray") else value


def _whole_rows(X: Any) -> Any:
    """X with every block as wide as the table."""
    X = _unwrapped(X)
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but it has {X.ndim} axes.")
    if not _is_array(X) or X.numblocks[1] == 1:
        return X
    if np.isnan(X.shape[1]):
        raise ValueError("X's columns are of unknown size. Call X.compute_chunk_sizes() first.")
    return X.rechunk({1: -1} if np.isnan(X.shape[0]) else {0: "auto", 1: -1})


def _lengths(collection: Any) -> tuple[Any, ...]:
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


def _indexes(value: Any) -> list:
    """The index of each partition, at the price of a pass; none for an array."""
    if not is_dask(value):
        return [] if (index := row_index(value)) is None else [index]
    if _is_array(_unwrapped(value)):
        return []
    return list(dask.compute(*map(dask.delayed(row_index), _blocks(value))))


def _indexes_disagree(name: str) -> ValueError:
    return ValueError(
        f"X and {name} have different indexes, so their rows cannot be paired by place. "
        f"Dask's from_pandas sorts by the index. Take X and {name} from one Dask frame, or put "
        f"{name} in X's order. If the order is meant, pass {name}.values."
    )


def check_indexes(X: Any, column: Any, name: str) -> list:
    """Raise if both have an index and they disagree. Returns X's by partition, if it read it."""
    theirs = _indexes(column)
    ours = _indexes(X) if theirs else []
    if ours:
        a, b = ours[0].append(ours[1:]), theirs[0].append(theirs[1:])
        # Files are read with row numbers for an index, which start again in each partition.
        is_numbered = any(
            is_default(whole) or all(map(is_default, parts))
            for whole, parts in ((a, ours), (b, theirs))
        )
        if len(a) == len(b) and not same_index(a, b) and (not is_numbered or same_members(a, b)):
            raise _indexes_disagree(name)
    return ours


def _shuffles(block: Any) -> set[str]:
    """The names of the shuffles and joins behind a block whose order of rows is left to chance.

    Should Dask rename them, only this safeguard is lost, and a test will say so.
    """
    keys = block.__dask_graph__() if dask.is_dask_collection(block) else ()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    return {name for name in names if name.startswith(("diskshuffle", "shuffle-barrier"))}


def _check_shuffles(X_block: Any, column_block: Any, name: str) -> None:
    theirs = _shuffles(column_block)
    if theirs and (ours := _shuffles(X_block)) and ours != theirs:
        raise ValueError(
            f"X and {name} would each shuffle or merge the rows for themselves, in orders that "
            "need not agree. That comes of .values or .to_dask_array(). Pass columns of the one "
            "frame as they are, or first call frame = frame.persist()."
        )


def _aligned_blocks(X: Any, column: Any, name: str) -> list:
    """The blocks of y or of the weights that go with X's."""
    if column is None or np.isscalar(column):
        return [column] * len(_lengths(X))
    if is_dask(column):
        column = _unwrapped(column)
        if column.ndim != 1:
            raise ValueError(f"{name} should be one column, but it has {column.ndim} axes.")
        ours, theirs = _lengths(X), _lengths(column)
        if len(ours) == len(theirs) and (ours == theirs or np.isnan(sum(ours) + sum(theirs))):
            return _blocks(column)  # Unknown lengths and indexes are compared block by block.
    indexes = [] if _is_array(X) else check_indexes(X, column, name)
    if is_dask(column) and np.isnan(sum(_lengths(column))):
        blocks = zip(_blocks(column), _counted(column), strict=True)
        as_labels = dask.delayed(np.asarray)
        column = da.concatenate([da.from_delayed(as_labels(b), (n,), object) for b, n in blocks])
    lengths = tuple(map(len, indexes)) or _counted(X)
    if sum(lengths) != len(column):
        raise ValueError(
            f"X and {name} have inconsistent lengths: {sum(lengths)} rows and {len(column)}."
        )
    if is_dask(column):
        return _blocks(column.rechunk((lengths,)))
    ends = np.cumsum(lengths).tolist()
    if comes_from(column, "pandas", "Series"):  # Its index has been checked, and is left behind.
        column = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
    elif row_index(column) is not None:
        column = np.asarray(column)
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
        for name, column in zip(("y", "sample_weight"), columns, strict=False):
            a, b = row_index(block), row_index(column)
            if a is None or b is None or same_index(a, b):
                continue
            if not (is_default(a) or is_default(b)) or same_members(a, b):
                raise _indexes_disagree(name)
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


def over_blocks(
    function_for: Callable[[int], Callable], X: Any, y: Any, sample_weight: Any
) -> list:
    """For each block, lazily, function_for(its number)(matrix, y, weights); None if it is empty."""
    check_row_order(X=X, y=y, sample_weight=sample_weight)
    X = _whole_rows(X)
    columns = _aligned_blocks(X, y, "y"), _aligned_blocks(X, sample_weight, "sample_weight")
    blocks = _blocks(X)
    for name, column in zip(("y", "sample_weight"), columns, strict=True):
        _check_shuffles(blocks[0], column[0], name)
    task = dask.delayed(_on_block, pure=False)
    return [
        task(function_for(number), number, *arguments)
        for number, arguments in enumerate(zip(_first_rows(X), blocks, *columns, strict=True))
    ]


def label_blocks(X: Any, y: Any) -> list:
    """The lazy blocks of y that go with X's."""
    return _aligned_blocks(_whole_rows(X), y, "y")


def sum_parts(parts: list) -> Any:
    """The sum of lazy parts, by a tree of merges."""
    merge = dask.delayed(_sum_present, pure=False)
    while len(parts) > 1:
        parts = [merge(*parts[k : k + _FAN_IN]) for k in range(0, len(parts), _FAN_IN)]
    if (total := parts[0].compute()) is None:
        raise ValueError("X has no rows: 0 sample(s) while a minimum of 1 is required.")
    return total


def sum_over_blocks(function: Callable, X: Any, y: Any, sample_weight: Any) -> Any:
    """The sum of function(matrix, y, weights) over the blocks."""
    return sum_parts(over_blocks(lambda _: function, X, y, sample_weight))


def example_row(X: Any) -> Matrix:
    """A row of zeros with X's columns, to check them and to learn a result's shape."""
    X = _whole_rows(X)
    names = None if _is_array(X) else as_names(column_list(X))
    if _is_array(X):
        real_array(np.zeros(0, X.dtype), "X")
    matrix = Matrix(np.zeros((1, int(X.shape[1]))), names)
    matrix.from_array = _is_array(X)
    return matrix


def _result_for(function: Callable, empty: Array, number: int, first: float, block: Any) -> Array:
    result = _on_block(function, number, first, block)
    return empty if result is None else result


def map_over_blocks(function: Callable[[Matrix], Array], X: Any) -> Any:
    """function(matrix) for each block, as a lazy Dask array with X's row chunks."""
    X = _whole_rows(X)
    empty = function(example_row(X))[:0]
    task = dask.delayed(_result_for, pure=False)
    shared = dask.delayed(function, traverse=False)
    pieces = [
        da.from_delayed(task(shared, empty, k, first, block), (n, *empty.shape[1:]), meta=empty)
        for k, (n, first, block) in enumerate(
            zip(_lengths(X), _first_rows(X), _blocks(X), strict=True)
        )
    ]
    return da.concatenate(pieces)
