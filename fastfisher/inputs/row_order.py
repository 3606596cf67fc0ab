"""Rows are paired by place, so arguments whose indexes say otherwise are refused."""

import warnings
from itertools import combinations
from typing import Any

import numpy as np

from .arrays import comes_from


def row_index(value: Any) -> Any:
    """The pandas index of the rows of a frame, series, xarray or `Matrix`, or None."""
    if value is None or type(value) is np.ndarray:
        return None
    if comes_from(value, "pandas", "Series", "DataFrame"):
        return value.index
    if comes_from(value, "xarray", "DataArray"):
        return value.indexes.get(value.dims[0]) if value.ndim else None
    # Asked of the type, since a lazy frame would answer with a column of that name.
    return value.row_index if hasattr(type(value), "row_index") else None


def is_default(index: Any) -> bool:
    """Whether it is 0, 1, 2, …, and so perhaps says nothing of which row is which."""
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def same_index(a: Any, b: Any) -> bool:
    # `equals` can also tell dtypes apart, such as int64 from Int64.
    return bool(a.equals(b) or (a.dtype != b.dtype and a.astype(object).equals(b.astype(object))))


def same_members(a: Any, b: Any) -> bool:
    if len(a) != len(b) or a.nlevels != b.nlevels:
        return False
    return bool(b.isin(a[:1]).any() and a.isin(b).all() and b.isin(a).all())


def check_row_order(**arguments: Any) -> None:
    """Raise if two arguments carry the same index in different orders. If one of the two is the
    default index the order may be meant, and it is a warning."""
    indexes = [
        (name, index)
        for name, value in arguments.items()
        if (index := row_index(value)) is not None
    ]
    doubt = None
    for (first, a), (second, b) in combinations(indexes, 2):
        if a is b or same_index(a, b) or not same_members(a, b):
            continue
        message = (
            f"{first} and {second} have the same index in different orders, but rows are paired "
            f"by place. To pair them by index, pass {second}.loc[{first}.index]. If the order is "
            f"meant, pass {second}.to_numpy()."
        )
        if not (is_default(a) or is_default(b)):
            raise ValueError(message)
        doubt = doubt or message
    if doubt:
        warnings.warn(doubt, stacklevel=3)
