"""`LinearSVM`."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from ...classifier import Classifier, fitted
from ...inputs.arrays import is_dask, read_only
from ...inputs.parameters import check_flag
from ...inputs.training import TrainingData, read_training_data
from ...kernels.jit import Array
from ...resampling.fitter import FoldFitter
from ...rules import LinearRule
from ..settings import read_C
from .cautions import find_cautions, warn
from .fit import Fit, Start, fit_svm
from .folds import svm_fitters
from .passes import MOST_FOR_SUPPORT, fit_in_passes
from .settings import read_settings
from .training import DaskTraining, Problems, Training
from .votes import VoteRule


class SupportVectorMachine(Classifier):
    """What `LinearSVM` and `LinearSVMCV` share: a fit at one value of C."""

    _fit: Fit

    C_ = fitted("_fit.C", "The C that was used.")
    multi_class_ = fitted("_fit.multi_class", '"ovo" or "ovr".')
    means_ = fitted("_fit.means", "The classes' means. Shape (K, d).")
    objective_ = fitted("_fit.objectives", "Shape (problems,).")
    duality_gap_ = fitted("_fit.gaps", "As a share of the objective. Shape (problems,).")
    margin_ = fitted("_fit.margins", "2 / ‖w‖. Shape (problems,).")
    n_iter_ = fitted("_fit.iterations", "Epochs and Newton steps. Shape (problems,).")

    @property
    def coef_(self) -> Array:
        """Shape (K, d), or (1, d) for two classes."""
        return read_only(self._class_planes("coef_").coef)

    @property
    def intercept_(self) -> Array:
        """Shape (K,), or (1,) for two classes."""
        return read_only(self._class_planes("intercept_").intercept)

    @property
    def pair_coef_(self) -> Array:
        """For the pairs (0, 1), (0, 2), …, positive for the later class. Shape (pairs, d)."""
        return read_only(self._pair_planes("coef_").coef)

    @property
    def pair_intercept_(self) -> Array:
        """Shape (pairs,)."""
        return read_only(self._pair_planes("intercept_").intercept)

    @property
    def feature_importances_(self) -> Array:
        """Where pairs vote, the length of each column of `pair_coef_`, which RFE and the like read
        in place of `coef_`. Shape (d,)."""
        return np.linalg.norm(self._pair_planes("coef_").coef, axis=0)

    @property
    def support_(self) -> Array:
        """The numbers of the rows that any problem rests on."""
        self._require_support("support_")
        return read_only(self._fit.support)

    @property
    def dual_coef_(self) -> Array | csr_array:
        """αᵢyᵢ, of shape (problems, len(support_)). Sparse where pairs of classes vote."""
        self._require_support("dual_coef_")
        duals = self._fit.duals
        return duals.copy() if isinstance(duals, csr_array) else read_only(duals)

    def _require_support(self, name: str) -> None:
        self._require_fitted()
        if not self._fit.n_rows:
            raise AttributeError(
                f"This SVM has no {name}: it was fitted on Dask, with more than "
                f"{MOST_FOR_SUPPORT:,} rows in all its problems. With two classes, the rows that "
                "it rests on are those where y·decision_function(X) is at most 1, for y = ±1."
            )

    def _class_planes(self, name: str) -> LinearRule:
        self._require_fitted()
        if isinstance(self._fit.rule, VoteRule):
            raise AttributeError(
                f"This SVM has a plane for each pair of classes, so it has pair_{name} and no "
                f'{name}. For a plane a class, fit with multi_class="ovr".'
            )
        return self._fit.rule

    def _pair_planes(self, name: str) -> LinearRule:
        if self.multi_class_ != "ovo":
            raise AttributeError(
                f"This SVM has {name} and no pair_{name}. For a plane for each pair of classes, "
                'fit with multi_class="ovo".'
            )
        return self._fit.planes

    def _fit_at(self, training: Training, C: float | None, start: Start | None = None) -> Self:
        return self._keep(training, fit_svm(training, C, start), stacklevel=4)

    def _keep(self, training: Problems, fit: Fit, stacklevel: int) -> Self:
        warn(find_cautions(training, fit, training.settings.tol).values(), stacklevel)
        return self._adopt(fit, training.classes, training.names)


class LinearSVM(SupportVectorMachine):
    """Minimises ½‖w‖² + C·Σ sᵢ·loss(yᵢ(w·xᵢ + b)), to a proven duality gap.

    The intercept is not penalised.

    Parameters
    ----------
    C : positive float or "auto"
        "auto" is max(1, 1/v), where v is the sum of the columns' variances in the problem solved.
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
        Start from the last fit. On Dask a fit always starts from a sample.
    multi_class : "auto", "ovo" (a problem a pair of classes, which vote) or "ovr" (one a class)
        "auto" takes pairs for 3 to 300 classes with at most 100 columns a class.

    Attributes
    ----------
    coef_, intercept_ : shapes (problems, d) and (problems,); two classes make one problem
    pair_coef_, pair_intercept_ : in their place under "ovo", for the pairs (0, 1), (0, 2), …
    C_, multi_class_ : the values used
    support_ : the numbers of the rows that any problem rests on
    dual_coef_ : αᵢyᵢ, of shape (problems, len(support_)); a sparse array where pairs vote.
        On Dask, it and `support_` are kept for up to 2²² rows, summed over the problems.
    objective_, duality_gap_, margin_, n_iter_ : shape (problems,)
    classes_, means_ : shapes (K,) and (K, d)
    """

    def __init__(
        self,
        C: float | str = "auto",
        loss: str = "hinge",
        fit_intercept: bool = True,
        class_weight: Mapping | str | None = None,
        standardize: bool = False,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        warm_start: bool = False,
        multi_class: str = "auto",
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
        self.multi_class = multi_class

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on rows X (n, d) with labels y (n,). A weight multiplies its row's C."""
        if type(X) is not np.ndarray and y is not None and is_dask(X):
            settings, C = read_settings(self), read_C(self.C)
            check_flag("warm_start", self.warm_start)
            lazy = DaskTraining(X, y, sample_weight, settings)
            return self._keep(lazy, fit_in_passes(lazy, C), stacklevel=3)
        data = read_training_data(X, y, sample_weight)
        training = Training(data, read_settings(self))
        return self._fit_at(training, read_C(self.C), self._last_fit(data))

    def fold_fitters(self, classes: Array, steps: list) -> list[FoldFitter]:
        """How the resampling engine may fit this model after those steps, short of cloning it."""
        return svm_fitters(read_settings(self), read_C(self.C), steps)

    def _last_fit(self, data: TrainingData) -> Start | None:
        """The start for `data`, if one is wanted and the last fit suits."""
        if not check_flag("warm_start", self.warm_start) or not hasattr(self, "_fit"):
            return None
        n, d = data.matrix.shape
        if self.n_features_in_ != d or self._classes.tolist() != data.classes.tolist():
            return None
        return Start(self._fit, np.arange(n) if self._fit.n_rows == n else None)
