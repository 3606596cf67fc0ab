"""Fast, exact discriminant analysis and linear support vector machines."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so a program pays only for what it calls.
_HOMES = {
    "analysis.study": ["study"],
    "discriminant.fisher": ["FisherDiscriminant"],
    "discriminant.lda": ["LDA"],
    "discriminant.mahalanobis": ["MahalanobisClassifier"],
    "discriminant.qda": ["QDA"],
    "discriminant.regression": ["RegressionClassifier"],
    "discriminant.significance": ["anova", "box_m", "manova"],
    "evaluation.compare": ["compare"],
    "evaluation.decoding": ["decode", "patterns", "searchlight"],
    "evaluation.evaluate": ["evaluate"],
    "evaluation.permutation": ["permutation_test"],
    "evaluation.tuning": ["LDACV", "LinearSVMCV"],
    "parallel": ["threads"],
    "selection.best_subset": ["BestSubsetSelector"],
    "selection.contribution": ["ContributionSelector", "contributions"],
    "selection.stepwise": ["StepwiseSelector"],
    "statistics.sources": ["class_stats"],
    "statistics.stats": ["ClassStats"],
    "storage.archive": ["load", "save"],
    "svm.estimator": ["LinearSVM"],
    "svm.separability": ["NotSeparableError"],
}
_MODULES = ["datasets", "plot"]
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

__all__ = sorted([*_HOME_OF, "datasets"])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f".{name}", __name__)
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOME_OF[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOME_OF, *_MODULES])
