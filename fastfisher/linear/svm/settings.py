"""The SVM's parameters, checked."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...inputs.parameters import check_choice, check_count, check_flag, check_number, is_mapping


class Settings(NamedTuple):
    """All but C, which a search varies."""

    squared: bool
    fit_intercept: bool
    class_weight: Mapping | str | None
    standardize: bool
    solver: str
    tol: float
    max_iter: int | None
    multi_class: str


def read_settings(model: Any) -> Settings:
    if model.class_weight is not None and not is_mapping(model.class_weight):
        otherwise = "a mapping from label to number"
        check_choice("class_weight", model.class_weight, ("balanced",), otherwise)
    return Settings(
        squared=check_choice("loss", model.loss, ("hinge", "squared_hinge")) != "hinge",
        fit_intercept=check_flag("fit_intercept", model.fit_intercept),
        class_weight=model.class_weight,
        standardize=check_flag("standardize", model.standardize),
        solver=check_choice("solver", model.solver, ("auto", "cd", "newton")),
        tol=check_number("tol", model.tol, 0, np.inf, "[)"),
        max_iter=None if model.max_iter is None else check_count("max_iter", model.max_iter),
        multi_class=check_choice("multi_class", model.multi_class, ("auto", "ovo", "ovr")),
    )


def read_C(C: Any) -> float | None:
    """None stands for "auto", which each training set settles for itself."""
    if isinstance(C, str):
        check_choice("C", C, ("auto",), "a positive number")
        return None
    return check_number("C", C, 0, np.inf, "(]")
