"""`LinearSVM`."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..classifier import Classifier
from ..inputs.matrix import raise_out_of_range
from ..inputs.parameters import check_flag
from ..inputs.training import read_training_data
from ..kernels.jit import Array
from ..kernels.svm_rows import CENTRE
from ..rules import LinearRule
from .training import Training


class SupportVectorMachine(Classifier):
    """What `LinearSVM` and `LinearSVMCV` share: a fit at one value of C."""

    tol: float
    max_iter: int | None
    _rule: LinearRule

    @property
    def coef_(self) -> Array:
        self._require_fitted()
        return self._rule.coef

    @property
    def intercept_(self) -> Array:
        self._require_fitted()
        return self._rule.intercept

    def _fit_at(
        self, C: Any, training: Training, start: Any = None, rows: Array | None = None
    ) -> Self:
        """`start` is a fitted model to begin from. `rows` says where ours were in its fit."""
        solutions = training.solve(C, self, start, rows)
        data, coef = training.data, np.array([solution.coef for solution in solutions])
        if not np.isfinite(coef).all():
            raise_out_of_range("X")
        offsets = np.array([solution.offset for solution in solutions])
        support, duals = training.merge_supports(solutions)
        gaps = np.array([solution.gap for solution in solutions])
        if not gaps.max() <= self.tol:
            spent = (
                self.max_iter is not None and max(s.iterations for s in solutions) >= self.max_iter
            )
            remedy = (
                "Raise max_iter" if spent else 'Try standardize=True, solver="auto", a smaller C'
            )
            warnings.warn(
                f"The SVM stopped at a duality gap of {gaps.max():.3g}, above tol={self.tol:g}. "
                f"{remedy} or a larger tol.",
                ConvergenceWarning,
                stacklevel=3,
            )
        # Assigned last, so that a failed fit leaves the model as it was.
        self._rule = LinearRule(
            coef, training.design.frame[CENTRE, : data.matrix.d].copy(), offsets
        )
        self._classes, self.means_, self._n_rows = data.classes, training.means, data.matrix.n
        self.support_, self.dual_coef_, self.duality_gap_ = support, duals, gaps
        self.objective_ = np.array([solution.objective for solution in solutions])
        self.margin_ = np.array([solution.margin for solution in solutions])
        self.n_iter_ = np.array([solution.iterations for solution in solutions])
        self._remember_columns(data.matrix.d, data.matrix.names)
        return self


class LinearSVM(SupportVectorMachine):
    """Minimises ½‖w‖² + C·Σ sᵢ·loss(yᵢ(w·xᵢ + b)), to a proven duality gap.

    The intercept is not penalised. More than two classes are fitted one against the rest.

    Parameters
    ----------
    C : positive float
        `np.inf` is the hard margin, which raises `NotSeparableError` if the classes overlap.
    loss : "hinge" or "squared_hinge"
    fit_intercept : bool
    class_weight : mapping from label to number, "balanced", or None
        It multiplies each row's C, as the sample weights do.
    standardize : bool
        Solve on columns of unit variance. `coef_` and `intercept_` are in X's units all the same.
    solver : "auto", "cd" (dual coordinate descent) or "newton"
    tol : float
        The duality gap, as a share of the objective, at which a fit may end.
    max_iter : int or None
        The most epochs and Newton steps for each problem.
    warm_start : bool
        Start from the last fit.

    Attributes
    ----------
    coef_, intercept_ : shapes (problems, d) and (problems,); two classes make one problem
    support_ : the numbers of the rows that any problem rests on
    dual_coef_ : αᵢyᵢ, of shape (problems, len(support_))
    objective_, duality_gap_, margin_, n_iter_ : shape (problems,)
    classes_, means_ : shapes (K,) and (K, d)
    """

    def __init__(
        self,
        C: float = 1.0,
        loss: str = "hinge",
        fit_intercept: bool = True,
        class_weight: Mapping | str | None = None,
        standardize: bool = False,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.standardize = standardize
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on rows X (n, d) with labels y (n,). A weight multiplies its row's C."""
        data = read_training_data(X, y, sample_weight)
        training, (n, d) = Training(self, data), data.matrix.shape
        warm = check_flag("warm_start", self.warm_start) and hasattr(self, "classes_")
        if warm and self.n_features_in_ == d and self.classes_.tolist() == data.classes.tolist():
            return self._fit_at(self.C, training, self, np.arange(n) if self._n_rows == n else None)
        return self._fit_at(self.C, training)
