"""Groups, which may be any values that can be compared for equality, as codes."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..kernels.jit import Array
from .arrays import comes_from, is_missing, object_array, refuse_lazy
from .frames import is_frame
from .labels import code_type, encode_labels, factorize, one_column, raise_missing


def encode_groups(groups: Any, name: str = "groups") -> Array:
    """Codes from 0, in the values' sorted order if they have one, else as they first appear."""
    values = _one_value_a_row(groups, name)
    if type(values) is np.ndarray and values.dtype.kind in "Mm":
        if np.isnat(values).any():
            raise_missing(name, int(np.isnat(values).argmax()))
        values = values.astype(np.int64)
    if type(values) is np.ndarray and values.dtype.kind in "biufUS":
        return encode_labels(values, name, whole_numbers=False)[1]
    try:
        distinct, codes = factorize(values, name)
    except TypeError:
        distinct, codes = _factorize_unhashable(values)
    is_absent = np.array([*map(is_missing, distinct), True])[codes]  # A code of -1 is missing.
    if is_absent.any():
        raise_missing(name, int(is_absent.argmax()))
    order = list(range(len(distinct)))
    with suppress(TypeError):
        order = sorted(order, key=distinct.__getitem__)
    return np.argsort(order).astype(code_type(len(order)))[codes]


def _one_value_a_row(groups: Any, name: str) -> Any:
    """A row of several columns, such as a subject and a session, is one value."""
    refuse_lazy(groups, name)
    if comes_from(groups, "polars", "Series") and groups.dtype.is_nested():
        groups = groups.to_list()
    elif comes_from(groups, "polars", "Series") and groups.dtype.is_temporal():
        groups = groups.to_numpy()
    elif is_frame(groups) or (isinstance(groups, np.ndarray) and groups.ndim == 2):
        if groups.shape[1] > 1 and len(groups) > 1:
            columns = np.asarray(groups).T
            groups = list(zip(*(encode_groups(c, name).tolist() for c in columns), strict=True))
    elif isinstance(groups, np.ndarray) and groups.dtype.names:
        groups = groups.tolist()
    if isinstance(groups, list | tuple):
        return object_array(groups)  # NumPy would split tuples, and make 1 and "1" the same.
    return one_column(groups, name)


def _factorize_unhashable(values: Any) -> tuple[Array, Array]:
    distinct: list = []
    codes = []
    for value in values:
        value = value.tolist() if isinstance(value, np.ndarray) else value
        if value not in distinct:
            distinct.append(value)
        codes.append(distinct.index(value))
    return object_array(distinct), np.array(codes)
