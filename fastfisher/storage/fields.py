"""Arrays and rules as they are stored.

The kernels trust their arrays, so everything read back is checked for type and shape.
"""

from typing import Any

import numpy as np

from ..kernels.jit import Array
from ..rules import LinearRule


def checked(array: Any, *shape: int | None, kinds: str = "f") -> Array:
    """An array of that shape, where None is any length, and finite if it holds floats."""
    fits = isinstance(array, np.ndarray) and array.ndim == len(shape) and array.dtype.kind in kinds
    if not fits or any(
        size not in (None, found) for size, found in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"an array is not of shape {shape}")
    if kinds == "f":
        array = np.ascontiguousarray(array, dtype=np.float64)
        if not np.isfinite([array.min(initial=0), array.max(initial=0)]).all():
            raise ValueError("an array is not finite")
    return array


def checked_labels(array: Any, size: int | None = None) -> Array:
    return checked(array, size, kinds="biufUSOT")


def checked_names(state: dict, d: int) -> Array | None:
    return None if state["feature_names"] is None else checked_labels(state["feature_names"], d)


def rule_state(rule: LinearRule) -> dict[str, Array]:
    return {"coef": rule.coef, "centre": rule.centre, "offset": rule.offset}


def restore_rule(state: dict[str, Any], width: int, d: int) -> LinearRule:
    coef, offset = checked(state["coef"], width, d), checked(state["offset"], width)
    return LinearRule(coef, checked(state["centre"], d), offset)
