"""`LogisticRegression`."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ...classifier import Classifier, fitted
from ...inputs.arrays import is_dask
from ...inputs.parameters import check_flag, check_number
from ...inputs.training import read_training_data
from ...kernels.jit import Array
from ...resampling.fitter import FoldFitter
from ...rules import log_probabilities, probabilities
from ..cautions import warn
from ..dask_rows import DaskRows
from ..row_source import RowSource
from ..settings import Settings, read_C, read_settings
from .fit import Fit, find_cautions, fit_logistic, rows_in_memory
from .folds import logistic_fitters
from .summary import LogisticSummary, summarize


class LogisticModel(Classifier):
    """What `LogisticRegression` and `LogisticRegressionCV` share: a fit at one value of C."""

    _fit: Fit

    C_ = fitted("_fit.C", "The C that was used.")
    coef_ = fitted("_fit.rule.coef", "Shape (K, d), or (1, d) for two classes.")
    intercept_ = fitted("_fit.rule.intercept", "Shape (K,), or (1,) for two classes.")
    means_ = fitted("_fit.means", "The classes' means. Shape (K, d).")
    objective_ = fitted("_fit.objective", "Minus the log-likelihood if C is infinite. Shape (1,).")
    duality_gap_ = fitted("_fit.gap", "As a share of the objective. Shape (1,).")
    n_iter_ = fitted("_fit.iterations", "Newton's steps. Shape (1,).")

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability. Shape (n, K)."""
        self._require_fitted()
        return self._apply(self._rule, probabilities, X)

    def predict_log_proba(self, X: Any) -> Array:
        """The logs of the probabilities, finite however far out a row is."""
        self._require_fitted()
        return self._apply(self._rule, log_probabilities, X)

    def summary(self, alpha: float = 0.05) -> LogisticSummary:
        """Standard errors, tests and intervals of level 1 − alpha, for two classes and C=np.inf."""
        self._require_fitted()
        alpha, fit = check_number("alpha", alpha, 0, 1), self._fit
        if len(self._classes) != 2:
            raise ValueError(
                f"A summary needs two classes, but there are {len(self._classes)}. Fit one class "
                "against another, or against the rest."
            )
        if fit.C < np.inf:
            raise ValueError(
                f"A summary needs maximum likelihood, but this fit has C={fit.C:g}. A penalty "
                "biases the coefficients, so that the intervals would be wrong. Fit with C=np.inf."
            )
        if fit.inference is None:
            raise ValueError(
                "There is no summary, since the fit did not reach the maximum of the likelihood."
                " Fit with max_iter=None."
                if fit.iterations[0]
                else "There is no summary, since nothing was estimated: one class has no weight, "
                "or X is all zeros and there is no intercept."
            )
        if fit.inference.weighs_classes:
            warnings.warn(
                "The summary counts class weights as repeated rows, so its standard errors, "
                "p-values and intervals are wrong unless they are. Fit with class_weight=None.",
                stacklevel=2,
            )
        estimates = np.r_[fit.rule.intercept, fit.rule.coef[0]]
        loss = float(fit.objective[0])
        return summarize(estimates, loss, fit.inference, self._column_names, alpha)

    def _fit_at(
        self, rows: RowSource, settings: Settings, C: float | None, start: Fit | None = None
    ) -> Self:
        fit = fit_logistic(rows, settings, C, start)
        warn(find_cautions(rows, settings, fit).values(), stacklevel=3)
        return self._adopt(fit, rows.classes, rows.names)


class LogisticRegression(LogisticModel):
    """Minimises ½‖w‖² + C·Σ sᵢ·logloss, to a proven duality gap. Multinomial for over two classes.

    The intercept is not penalised.

    Parameters
    ----------
    C : positive float or "auto"
        "auto" is max(1, 1/v), where v is the sum of the columns' variances in the problem solved.
        `np.inf` is maximum likelihood, solved to rounding. It gives no weight to a column that is a
        combination of earlier ones, and raises `SeparationError` if there is no finite answer.
    fit_intercept : bool
    class_weight : mapping from label to number, "balanced", or None
        It multiplies each row's C, as the sample weights do.
    standardize : bool
        Solve on columns of unit variance. `coef_` and `intercept_` are in X's units all the same.
    tol : float
        The duality gap, as a share of the objective, at which a fit may end.
    max_iter : int or None
        The most Newton steps.
    warm_start : bool
        Start from the last fit.

    Attributes
    ----------
    coef_, intercept_ : shapes (K, d) and (K,), or (1, d) and (1,) for two classes
    C_ : the value used
    objective_, duality_gap_, n_iter_ : shape (1,)
    classes_, means_ : shapes (K,) and (K, d)
    """

    def __init__(
        self,
        C: float | str = "auto",
        fit_intercept: bool = True,
        class_weight: Mapping | str | None = None,
        standardize: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.standardize = standardize
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on rows X (n, d) with labels y (n,). A weight multiplies its row's C."""
        settings, C = read_settings(self), read_C(self.C)
        is_warm = check_flag("warm_start", self.warm_start)
        rows: RowSource
        if type(X) is not np.ndarray and y is not None and is_dask(X):
            weighting = sample_weight, settings.class_weight
            rows = DaskRows(X, y, *weighting, settings.fit_intercept, settings.standardize)
        else:
            rows = rows_in_memory(read_training_data(X, y, sample_weight), settings)
        return self._fit_at(rows, settings, C, self._last_fit(rows) if is_warm else None)

    def fold_fitters(self, classes: Array, steps: list) -> list[FoldFitter]:
        """How the resampling engine may fit this model after those steps, short of cloning it."""
        return logistic_fitters(read_settings(self), read_C(self.C), steps)

    def _last_fit(self, rows: RowSource) -> Fit | None:
        """The last fit, if it had the same classes and as many columns."""
        if not hasattr(self, "_fit") or self._fit.means.shape != rows.means.shape:
            return None
        return self._fit if self._classes.tolist() == rows.classes.tolist() else None
