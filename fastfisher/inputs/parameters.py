"""Checks of models' parameters, with messages that name them."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..kernels.jit import Array
from .arrays import comes_from, real_array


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


def by_class(name: str, values: Any, classes: Array, default: float | None = None) -> Array:
    """One non-negative number a class, from a mapping by label or a sequence in class order."""
    labels = classes.tolist()
    if is_mapping(values):
        values, known = dict(values), set(labels)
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
    for k in np.flatnonzero(~(np.isfinite(numbers) & (numbers >= 0)))[:1]:
        raise ValueError(
            f"{name} must be finite and not negative, but is {numbers[k]} for class {labels[k]!r}."
        )
    return numbers


def by_pair_of_classes(name: str, values: Any, classes: Array) -> Array:
    """A finite K × K matrix, truth × prediction, in the order of the classes."""
    matrix, size = real_array(values, name).astype(float), len(classes)
    if matrix.shape != (size, size):
        raise ValueError(
            f"{name} must be {size} × {size} (truth × answer), not of shape {matrix.shape}."
        )
    if not (np.abs(matrix) < 1e300).all():
        raise ValueError(f"{name} must be finite.")
    return matrix
