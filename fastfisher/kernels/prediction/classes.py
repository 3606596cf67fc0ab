"""From scores to classes and probabilities."""

import numpy as np

from ..jit import Array, kernel


@kernel
def best_classes(scores: Array) -> Array:
    """Each row's first largest score. A single column is class 1's lead over class 0."""
    codes = np.empty(len(scores), np.intp)
    if scores.shape[1] == 1:
        for i in range(len(scores)):
            codes[i] = scores[i, 0] > 0
        return codes
    for i in range(len(scores)):
        best, top = 0, scores[i, 0]
        for k in range(1, scores.shape[1]):
            best = k if scores[i, k] > top else best
            top = scores[i, k] if scores[i, k] > top else top
        codes[i] = best
    return codes


@kernel
def below_best(scores: Array, floor: float) -> Array:
    """Scores less their row's largest, but at least `floor`. One column becomes two."""
    n, width = scores.shape
    result = np.empty((n, max(width, 2)))
    if width == 1:
        for i in range(n):
            lead = scores[i, 0]
            result[i, 0], result[i, 1] = max(min(-lead, 0.0), floor), max(min(lead, 0.0), floor)
        return result
    for i in range(n):
        top = scores[i, 0]
        for k in range(1, width):
            top = scores[i, k] if scores[i, k] > top else top
        for k in range(width):
            result[i, k] = max(scores[i, k] - top, floor)
    return result


@kernel
def normalize_rows(values: Array, negligible: float) -> None:
    """Scale each row to sum to one, after setting values up to `negligible` to zero."""
    for i in range(len(values)):
        whole = 0.0
        for k in range(values.shape[1]):
            whole += values[i, k]
        share = 1.0 / whole
        for k in range(values.shape[1]):
            values[i, k] = values[i, k] * share if values[i, k] > negligible else 0.0


@kernel
def two_probabilities(scores: Array, odds: Array, negligible: float) -> Array:
    """From class 1's lead (n × 1) and the odds of the less likely class (n,), both classes'."""
    values = np.empty(2 * len(odds))
    for i in range(len(odds)):
        likely = 1.0 / (1.0 + odds[i])
        unlikely = odds[i] * likely if odds[i] > negligible else 0.0
        values[2 * i] = unlikely if scores[i, 0] > 0 else likely
        values[2 * i + 1] = likely if scores[i, 0] > 0 else unlikely
    return values.reshape((-1, 2))
