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
    if not hasattr(last, "coef_") or not all(type(step) is StandardScaler for step in scalers):
        raise TypeError(
            f"{type(model).__name__} is not a linear model with `coef_`, nor a pipeline of "
            "StandardScaler and one."
        )
    coef = np.atleast_2d(last.coef_.toarray() if issparse(last.coef_) else last.coef_)
    for scaler in scalers:
        coef = coef if scaler.scale_ is None else coef / scaler.scale_
    return coef
