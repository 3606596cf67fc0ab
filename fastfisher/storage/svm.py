"""The stored state of the SVMs."""

from typing import Any

from ..evaluation.svm_tuning import LinearSVMCV
from ..svm.estimator import SupportVectorMachine
from .fields import checked, checked_labels, checked_names, restore_rule, rule_state

_ATTRIBUTES = ["support_", "dual_coef_", "objective_", "duality_gap_", "margin_", "n_iter_"]


def _attributes(model: SupportVectorMachine) -> list[str]:
    """Those that are stored as they are."""
    return [*_ATTRIBUTES, "C_", "Cs_", "scores_"] if isinstance(model, LinearSVMCV) else _ATTRIBUTES


def svm_state(model: SupportVectorMachine) -> dict[str, Any]:
    return {name: getattr(model, name) for name in _attributes(model)} | {
        "feature_names": model._column_names,
        "classes": model.classes_,
        "means": model.means_,
        "n_rows": model._n_rows,
        "rule": rule_state(model._rule),
    }


def restore_svm(model: SupportVectorMachine, state: dict[str, Any]) -> None:
    for name in _attributes(model):
        setattr(model, name, state[name])
    model.means_, model._n_rows = checked(state["means"], None, None), state["n_rows"]
    n_classes, d = model.means_.shape
    if n_classes < 2:
        raise ValueError("there are fewer than two classes")
    model._classes = checked_labels(state["classes"], n_classes)
    model._rule = restore_rule(state["rule"], 1 if n_classes == 2 else n_classes, d)
    checked(model.dual_coef_, model._rule.width, len(checked(model.support_, None, kinds="i")))
    model._remember_columns(d, checked_names(state, d))


def upgrade_svm(name: str, parameters: dict[str, Any], state: dict | None) -> None:
    """From format 1 to 2, in place."""
