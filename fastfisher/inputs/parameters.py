"""Checks of models' parameters, with messages that name them."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..kernels.jit import Array
from .arrays import comes_from, real_array
from .frames import column_list, is_frame


def check_number(
    name: str, value: Any, low: float = -np.inf, high: float = np.inf, ends: str = "()"
) -> float:
    """A real number in an interval whose `ends` are open, "()", or closed, "[]", or mixed."""
    if not isinstance(value, float | Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    number = float(value)
    above = number > low or (number == low and ends[0] == "[")
    below = number < high or (number == high and ends[1] == "]")
    if not (above and below):
        raise ValueError(f"{name} must lie in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value}.")
    return number


def check_count(name: str, value: Any, low: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < low:
        raise ValueError(f"{name} must be at least {low}, not {value}.")
    return int(value)


def check_choice(name: str, value: Any, choices: tuple[str, ...], otherwise: str = "") -> str:
    if not isinstance(value, str) or value not in choices:
        options = ", ".join(map(repr, choices)) + (f", or {otherwise}" if otherwise else "")
        raise ValueError(f"{name} must be one of {options}, not {value!r}.")
    return value


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def is_mapping(value: Any) -> bool:
    return isinstance(value, Mapping) or comes_from(value, "pandas", "Series")


def with_labels(value: Any) -> Any:
    """An xarray with coordinates as pandas' series or frame. Anything else, as it is."""
    is_labelled = comes_from(value, "xarray", "DataArray") and value.ndim <= 2 and value.indexes
    return value.to_pandas() if is_labelled else value


def as_dict(name: str, mapping: Any) -> dict:
    entries = dict(mapping.items())
    if len(entries) != len(mapping):
        raise ValueError(f"{name} has more than one entry with the same label.")
    return entries


def by_class(name: str, values: Any, classes: Array, default: float | None = None) -> Array:
    """One non-negative number a class, from a mapping by label or a sequence in class order."""
    labels = classes.tolist()
    values = with_labels(values)
    if is_mapping(values):
        values = as_dict(name, values)
        known = set(labels)
        if unknown := [label for label in values if label not in known]:
            raise ValueError(f"{name} names the unknown class {unknown[0]!r}; y has {labels}.")
        if default is None and (absent := [label for label in labels if label not in values]):
            raise ValueError(f"{name} has no entry for the class {absent[0]!r}.")
        values = [values.get(label, default) for label in labels]
    numbers = real_array(values, name).astype(float)
    if numbers.shape != classes.shape:
        raise ValueError(
            f"{name} must have one entry for each of the {len(labels)} classes, not shape "
            f"{numbers.shape}."
        )
    ok = np.isfinite(numbers) & (numbers >= 0)
    if not ok.all():
        k = np.argmin(ok)
        raise ValueError(
            f"{name} must be finite and not negative, but is {numbers[k]} for class {labels[k]!r}."
        )
    return numbers


def by_pair_of_classes(name: str, values: Any, classes: Array) -> Array:
    """A finite K × K matrix, truth × prediction, in the order of the classes. A frame is read
    by its labels."""
    values = with_labels(values)
    matrix = real_array(values, name).astype(float)
    size = len(classes)
    if matrix.shape != (size, size):
        raise ValueError(
            f"{name} must be {size} × {size} (truth × answer), not of shape {matrix.shape}."
        )
    if not (np.abs(matrix) < 1e300).all():
        raise ValueError(f"{name} must be finite.")
    if not is_frame(values):
        return matrix
    row_labels, column_labels = frame_labels(values)
    has_index = comes_from(values, "pandas", "DataFrame")
    rows = _places(f"{name}' index", row_labels, classes) if has_index else None
    columns = _places(f"{name}' columns", column_labels, classes)
    in_order = list(range(size))
    if (rows is None or columns is None) and (rows or columns or in_order) != in_order:
        raise ValueError(
            f"{name} has the classes on only one axis, so the order of the other is unclear. "
            f"Label both axes of a pandas frame, or use the order {classes.tolist()}."
        )
    return matrix[np.ix_(rows or in_order, columns or in_order)]


def frame_labels(frame: Any) -> tuple[list, list]:
    """The labels of the rows and of the columns; 0, 1, 2, … for those that have none."""
    is_pandas = comes_from(frame, "pandas", "DataFrame")
    columns = column_list(frame)
    if not is_pandas and columns == [f"column_{j}" for j in range(len(columns))]:  # From polars.
        columns = list(range(len(columns)))
    return frame.index.tolist() if is_pandas else list(range(len(frame))), columns


def _places(what: str, labels: list, classes: Array) -> list[int] | None:
    """Where each class is among the labels, or None if they are only the default 0, 1, 2, …."""
    wanted = classes.tolist()
    if set(labels) == set(wanted):
        return [labels.index(label) for label in wanted]
    if set(labels) == set(map(str, wanted)):  # A CSV file's header, or polars' columns.
        return [labels.index(str(label)) for label in wanted]
    if labels == list(range(len(labels))):
        return None
    raise ValueError(
        f"{what} must be the classes, {wanted}, not {labels}. A plain array is read by place."
    )
