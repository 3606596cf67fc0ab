"""The stored state of the selectors."""

from typing import Any

import numpy as np

from ..selection.best_subset import BestSubsetSelector
from ..selection.contribution import ContributionSelector
from ..selection.stepwise import Step, Steps, StepwiseSelector
from .fields import checked, checked_names

# The attributes that are stored as they are.
_ATTRIBUTES: dict[type, list[str]] = {
    ContributionSelector: ["contributions_"],
    StepwiseSelector: [],
    BestSubsetSelector: ["subsets_", "wilks_", "proven_"],
}


def selector_state(model: Any) -> dict[str, Any]:
    state = {name: getattr(model, name) for name in _ATTRIBUTES[type(model)]}
    if isinstance(model, StepwiseSelector):
        state["steps"] = [step._asdict() for step in model.steps_]
    return state | {"support": model.support_, "feature_names": model._column_names}


def restore_selector(model: Any, state: dict[str, Any]) -> None:
    for name in _ATTRIBUTES[type(model)]:
        setattr(model, name, state[name])
    support = checked(state["support"], None, kinds="b")
    names = checked_names(state, len(support))
    model._keep(np.flatnonzero(support), len(support), names)
    if isinstance(model, StepwiseSelector):
        model.steps_ = Steps(Step(**step) for step in state["steps"])
        model.steps_.feature_names = names
