"""The stored state of the selectors."""

from typing import Any

import numpy as np

from ..selection.contribution import ContributionSelector
from ..selection.stepwise import Step, Steps, StepwiseSelector
from .fields import checked, checked_names

_SUBSET_ATTRIBUTES = ["subsets_", "wilks_", "proven_"]  # They are stored as they are.


def selector_state(model: Any) -> dict[str, Any]:
    state: dict[str, Any]
    if isinstance(model, ContributionSelector):
        state = {"contributions_": model.contributions_}
    elif isinstance(model, StepwiseSelector):
        state = {"steps": [step._asdict() for step in model.steps_]}
    else:
        state = {name: getattr(model, name) for name in _SUBSET_ATTRIBUTES}
    return state | {"support": model.support_, "feature_names": model._column_names}


def restore_selector(model: Any, state: dict[str, Any]) -> None:
    support = checked(state["support"], None, kinds="b")
    names = checked_names(state, len(support))
    model._keep(np.flatnonzero(support), len(support), names)
    if isinstance(model, ContributionSelector):
        model._contributions = checked(state["contributions_"], len(support))
    elif isinstance(model, StepwiseSelector):
        model.steps_ = Steps(Step(**step) for step in state["steps"])
        model.steps_.feature_names = names
    else:
        for name in _SUBSET_ATTRIBUTES:
            setattr(model, name, state[name])
