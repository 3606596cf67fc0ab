"""Columns' names: checking them against a fit's, and printing them."""

from typing import Any

from ..kernels.jit import Array
from .matrix import Matrix


def check_columns(matrix: Matrix, d: int, names: Array | None, owner: str) -> None:
    """Raise unless `matrix` has the columns that `owner` has seen before."""
    if matrix.names is not None and names is not None:
        found, expected = matrix.names.tolist(), names.tolist()
        if found != expected:
            raise ValueError(
                "The feature names should match those that were passed during fit.\n"
                + _name_changes(found, expected)
            )
    if matrix.d != d:
        raise ValueError(
            f"X has {matrix.d} features, but {owner} is expecting {d} features as input."
        )


def _name_changes(found: list[str], expected: list[str]) -> str:
    """In scikit-learn's words, which its checks and its users' code look for."""
    text = ""
    for title, names in (
        ("unseen at fit time", sorted(set(found) - set(expected))),
        ("seen at fit time, yet now missing", sorted(set(expected) - set(found))),
    ):
        if names:
            listed = names if len(names) <= 5 else [*names[:5], "..."]
            text += f"Feature names {title}:\n" + "".join(f"- {name}\n" for name in listed)
    moved = [
        f"{a!r} stands where {b!r} was." for a, b in zip(found, expected, strict=False) if a != b
    ]
    order = "Feature names must be in the same order as they were in fit.\n"
    return text or order + "".join(moved[:1])


def feature_labels(names: Array | None, d: int) -> list[str]:
    """Names to print: the columns' own, or scikit-learn's x0, x1 and so on."""
    return [f"x{j}" for j in range(d)] if names is None else list(names)


def check_input_features(given: Any, d: int, names: Array | None) -> None:
    """For `get_feature_names_out`, in scikit-learn's words."""
    if given is not None and names is not None and list(given) != names.tolist():
        raise ValueError("input_features is not equal to feature_names_in_.")
    if given is not None and len(given) != d:
        raise ValueError(f"input_features should have length equal to {d}, not {len(given)}.")
