"""The objects of scikit-learn's that are stored beside ours: splitters and scalers."""

import inspect
from typing import Any

from sklearn import model_selection
from sklearn.preprocessing import StandardScaler

from .fields import checked, checked_labels

SPLITTERS = {
    name: getattr(model_selection, name)
    for name in (
        *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "TimeSeriesSplit"),
        *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit", "PredefinedSplit"),
        *("LeaveOneOut", "LeaveOneGroupOut", "LeavePOut", "LeavePGroupsOut"),
        *("RepeatedKFold", "RepeatedStratifiedKFold"),
    )
}
_BY_COLUMN = ("mean_", "var_", "scale_")


def splitter_parameters(splitter: Any) -> dict[str, Any]:
    """A repeated splitter keeps the inner one's in `cvargs`."""
    given = vars(splitter) | getattr(splitter, "cvargs", {})
    return {name: given[name] for name in inspect.signature(type(splitter)).parameters}


def scaler_state(scaler: StandardScaler) -> dict[str, Any]:
    names = *_BY_COLUMN, "n_samples_seen_", "n_features_in_", "feature_names_in_"
    return {name: getattr(scaler, name) for name in names if hasattr(scaler, name)}


def restore_scaler(parameters: dict[str, Any], state: dict[str, Any]) -> StandardScaler:
    scaler = StandardScaler(**parameters)
    if state:
        d = scaler.n_features_in_ = int(state["n_features_in_"])
        scaler.n_samples_seen_ = state["n_samples_seen_"]
        for name in _BY_COLUMN:
            setattr(scaler, name, None if state[name] is None else checked(state[name], d))
        if "feature_names_in_" in state:
            scaler.feature_names_in_ = checked_labels(state["feature_names_in_"], d)
    return scaler
