"""The models that can be stored, and how each kind is."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..discriminant.fisher import FisherDiscriminant
from ..discriminant.lda import LDA
from ..discriminant.mahalanobis import MahalanobisClassifier
from ..discriminant.qda import QDA
from ..discriminant.regression import RegressionClassifier
from ..evaluation.tuning import LDACV, LinearSVMCV, LogisticRegressionCV
from ..linear.logistic.estimator import LogisticRegression
from ..linear.svm.estimator import LinearSVM
from ..selection.best_subset import BestSubsetSelector
from ..selection.contribution import ContributionSelector
from ..selection.sparse import SparseClassifier
from ..selection.stepwise import StepwiseSelector
from .discriminants import discriminant_state, restore_discriminant, upgrade_discriminant
from .logistic import logistic_state, restore_logistic
from .selectors import restore_selector, selector_state
from .sparse import restore_sparse, sparse_state
from .svm import restore_svm, svm_state, upgrade_svm


class _Codec(NamedTuple):
    state: Callable[[Any], dict[str, Any]]
    restore: Callable[[Any, dict[str, Any]], None]
    upgrade: Callable[[str, dict[str, Any], dict | None], None] | None = None  # From format 1.


_DISCRIMINANT = _Codec(discriminant_state, restore_discriminant, upgrade_discriminant)
_SVM = _Codec(svm_state, restore_svm, upgrade_svm)
_LOGISTIC = _Codec(logistic_state, restore_logistic)
_SELECTOR = _Codec(selector_state, restore_selector)

MODELS: dict[type, _Codec] = {
    LDA: _DISCRIMINANT,
    LDACV: _DISCRIMINANT,
    QDA: _DISCRIMINANT,
    MahalanobisClassifier: _DISCRIMINANT,
    FisherDiscriminant: _DISCRIMINANT,
    RegressionClassifier: _DISCRIMINANT,
    LinearSVM: _SVM,
    LinearSVMCV: _SVM,
    LogisticRegression: _LOGISTIC,
    LogisticRegressionCV: _LOGISTIC,
    SparseClassifier: _Codec(sparse_state, restore_sparse),
    ContributionSelector: _SELECTOR,
    StepwiseSelector: _SELECTOR,
    BestSubsetSelector: _SELECTOR,
}
_BY_NAME = {kind.__name__: kind for kind in MODELS}


def model_state(model: Any) -> dict[str, Any] | None:
    """None for a model that is not fitted."""
    return MODELS[type(model)].state(model) if hasattr(model, "n_features_in_") else None


def restore_model(name: str, parameters: dict[str, Any], state: dict | None, version: int) -> Any:
    kind = _BY_NAME[name]
    codec = MODELS[kind]
    if version == 1 and codec.upgrade is not None:
        codec.upgrade(name, parameters, state)
    model = kind(**parameters)
    if state is not None:
        codec.restore(model, state)
    return model
