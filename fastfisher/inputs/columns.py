"""Columns' names: checking them against a fit's, and printing them."""

import re
from typing import Any

from ..kernels.jit import Array
from .arrays import comes_from
from .matrix import Matrix

_PERSON = (
    "patient|pat|pt|subject|subj|participant|person|donor|animal|mouse|user|customer|client"
    "|respondent|speaker"
)
_CASE = f"{_PERSON}|case|sample|specimen|record|row|obs|observation|serial|passenger"
_ID = re.compile(
    rf"(.* )?(id|uuid|guid|identifier)( .*)?|({_CASE})( ?(id|no|nr|num|number|code|names?|key))?"
    r"|sample code number|index|idx|no|nr|pid|uid|mrn|barcode|name|unnamed 0"
)


def check_columns(matrix: Matrix, d: int, names: Array | None, owner: str) -> None:
    """Raise unless `matrix` has the columns that `owner` has seen before."""
    found = None if matrix.names is None else matrix.names.tolist()
    expected = None if names is None else names.tolist()
    if found is None and not matrix.from_array and _are_numbers_reordered(expected):
        found = list(range(matrix.d))
    if expected is None and _are_numbers_reordered(found):
        expected = list(range(d))
    if found is not None and expected is not None and found != expected:
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + _name_changes(found, expected)
        )
    if matrix.d != d:
        raise ValueError(
            f"X has {matrix.d} features, but {owner} is expecting {d} features as input."
        )


def _are_numbers_reordered(names: list | None) -> bool:
    """Whether they are a frame's default 0, 1, 2, …, in some order."""
    return names is not None and set(names) == set(range(len(names)))


def _name_changes(found: list, expected: list) -> str:
    """In scikit-learn's words, which its checks and its users' code look for."""
    text = ""
    for title, names in (
        ("unseen at fit time", sorted(set(found) - set(expected), key=str)),
        ("seen at fit time, yet now missing", sorted(set(expected) - set(found), key=str)),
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
    return [f"x{j}" for j in range(d)] if names is None else list(map(str, names))


def are_text(names: Array | None) -> bool:
    """Whether scikit-learn would take them for names."""
    if names is None:
        return False
    return all(issubclass(kind, str) for kind in set(map(type, names.tolist())))


def names_seen_by(model: Any) -> Array | None:
    """The column names that a model of any library, or a pipeline, was fitted on."""
    first = model.steps[0][1] if comes_from(model, "sklearn.pipeline", "Pipeline") else model
    return getattr(first, "_column_names", getattr(first, "feature_names_in_", None))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-zD])", " ", name).lower()))


def is_named_like_id(name: str) -> bool:
    return bool(_ID.fullmatch(_words(name))) and _words(name) not in ("pt", "pat")


def is_named_like_person(name: str) -> bool:
    return is_named_like_id(name) and bool(re.match(_PERSON, _words(name)))


def check_input_features(given: Any, d: int, names: Array | None) -> None:
    """For `get_feature_names_out`, in scikit-learn's words."""
    if given is not None and names is not None:
        found, expected = list(map(str, given)), feature_labels(names, d)
        # Where the names are not text, scikit-learn's own steps pass on x0, x1 and so on.
        if found != expected and (are_text(names) or sorted(found) == sorted(expected)):
            raise ValueError("input_features is not equal to feature_names_in_.")
    if given is not None and len(given) != d:
        raise ValueError(f"input_features should have length equal to {d}, not {len(given)}.")
