"""The coefficients of any library's linear model."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from .kernels.jit import Array


def linear_coefficients(model: Any) -> Array:
    """`coef_` as (scores, d). For a pipeline of scalers and a linear model, in X's own units."""
    check_is_fitted(model)
    *scalers, last = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    name = "pair_coef_" if getattr(last, "multi_class_", None) == "ovo" else "coef_"
    if not hasattr(last, name) or not all(type(step) is StandardScaler for step in scalers):
        raise TypeError(
            f"{type(model).__name__} is not a linear model with `coef_`, nor a pipeline of "
            "StandardScaler and one."
        )
    coef = getattr(last, name)
    coef = np.atleast_2d(coef.toarray() if issparse(coef) else coef)
    for scaler in scalers:
        coef = coef if scaler.scale_ is None else coef / scaler.scale_
    return coef
