"""The SVM's parameters, checked."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...inputs.parameters import check_choice
from .. import settings as shared


class Settings(NamedTuple):
    """Those of every linear model, and then the SVM's own."""

    fit_intercept: bool
    class_weight: Mapping | str | None
    standardize: bool
    tol: float
    max_iter: int | None
    squared: bool
    solver: str
    multi_class: str


def read_settings(model: Any) -> Settings:
    return Settings(
        *shared.read_settings(model),
        squared=check_choice("loss", model.loss, ("hinge", "squared_hinge")) != "hinge",
        solver=check_choice("solver", model.solver, ("auto", "cd", "newton")),
        multi_class=check_choice("multi_class", model.multi_class, ("auto", "ovo", "ovr")),
    )
