"""Arrays, lists and frames as arrays of real numbers, copied only where they must be."""

import sys
from numbers import Real
from typing import Any

import numpy as np

from ..kernels.jit import Array

_SMALL_FRAME = 2**19  # Cells. A copy of fewer costs less than looking at each column.


def comes_from(value: Any, library: str, *names: str) -> bool:
    """isinstance for an optional library, which is never imported for the purpose."""
    module = sys.modules.get(library)
    return module is not None and any(
        isinstance(value, getattr(module, name, ())) for name in names
    )


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def refuse_dask(value: Any, name: str) -> None:
    if is_dask(value):
        raise TypeError(
            f"{name} is a Dask collection, which this call cannot take. If it fits in memory, pass "
            f"{name}.compute(). Dask input works with class_stats, the discriminants, the "
            "significance tests, the Wilks selectors and every model's predictions."
        )


def is_frame(X: Any) -> bool:
    return comes_from(X, "pandas", "DataFrame") or comes_from(X, "polars", "DataFrame")


def read_only(value: Any) -> Any:
    """A view of an array that cannot be written through. Anything else, as it is."""
    if not isinstance(value, np.ndarray):
        return value
    view = value.view()
    view.flags.writeable = False
    return view


def is_missing(value: Any) -> bool:
    """None, NaN, NaT or pandas' NA."""
    different = value != value  # NA answers NA.
    return value is None or not isinstance(different, bool | np.bool_) or bool(different)


def real_array(values: Any, name: str) -> Array:
    """`values` as an array of a real or boolean dtype. Missing values become NaN."""
    refuse_dask(values, name)
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else values
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a table with rows of equal length: {error}") from None
    kind = array.dtype.kind
    if kind in "biuf":
        return array
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")
    if kind in "MmV":
        raise ValueError(f"{name} holds {array.dtype} values. Convert them to numbers first.")
    array = array if kind == "O" else np.asarray(values, dtype=object)
    if all(issubclass(found, Real | np.bool_) for found in set(map(type, array.flat))):
        return array.astype(float)
    numbers = [_number(value, name, place) for place, value in np.ndenumerate(array)]
    return np.array(numbers, dtype=float).reshape(array.shape)


def _number(value: Any, name: str, place: tuple[int, ...]) -> float:
    where = "".join(f", {axis} {at}" for axis, at in zip(("row", "column"), place, strict=False))
    if isinstance(value, str | bytes):
        raise ValueError(
            f"{name}{where} holds the text {value!r}, not a number. Drop text columns, or encode "
            "them, for instance with scikit-learn's OneHotEncoder."
        )
    try:
        return float(value)
    except TypeError as error:
        if np.ndim(value) == 0 and is_missing(value):
            return np.nan
        raise TypeError(f"{name}{where} is not a number: {error}") from None


def column_names(frame: Any) -> Array | None:
    """A frame's column names if all are text, as scikit-learn keeps them."""
    names = frame.columns if isinstance(frame.columns, list) else frame.columns.tolist()
    is_text = [isinstance(name, str) for name in names]
    if any(is_text) and not all(is_text):
        raise TypeError(
            "X's column names mix text and other types. Use X.columns = X.columns.astype(str)."
        )
    return np.array(names, dtype=object) if any(is_text) else None


def frame_values(frame: Any) -> Array | list[Array]:
    """A frame as one array if that is free or cheap, and otherwise as its columns."""
    is_pandas = comes_from(frame, "pandas", "DataFrame")
    if is_pandas or all(dtype.is_float() or dtype.is_integer() for dtype in set(frame.dtypes)):
        small = frame.shape[0] * frame.shape[1] <= _SMALL_FRAME
        head = frame if small else frame.head(2)
        array = head.to_numpy()
        if array.dtype.kind in "biuf" or array.size == 0:
            if small:
                return array
            if np.may_share_memory(array, head.to_numpy()):  # Two views, so no copy.
                return frame.to_numpy()
    columns = frame.items() if is_pandas else zip(frame.columns, frame.get_columns(), strict=True)
    return [real_array(column.to_numpy(), f"X's column {name!r}") for name, column in columns]
