"""MNE's epochs as an array."""

from typing import Any

from .arrays import comes_from


def epochs_as_array(X: Any) -> Any:
    """The good data channels of `Epochs` or `EpochsTFR`. Anything else is returned as it is.

    A trigger channel holds the labels themselves, and would be decoded perfectly.
    """
    if not hasattr(X, "info") or not (
        comes_from(X, "mne.epochs", "BaseEpochs")
        or comes_from(X, "mne.time_frequency", "EpochsTFR")
    ):
        return X
    kinds, bads = X.get_channel_types(), X.info["bads"]
    others = {"stim", "eog", "ecg", "emg", "resp", "ref_meg", "chpi", "syst", "misc"}
    for unwanted in (others, {"stim"}):
        picks = [
            j for j, name in enumerate(X.ch_names) if kinds[j] not in unwanted and name not in bads
        ]
        if picks:
            return X.get_data(picks=picks)
    raise ValueError("X has no channel that is neither bad nor a trigger.")
