"""A row's loss as a function of its scores. None branches, so a loop over rows vectorises."""

import numpy as np

from ..jit import Array, helper, inlined
from ..simd import exp, log1p


@inlined
def logistic(margin: float) -> tuple[float, float, float]:
    """log(1 + exp(−margin)), minus its slope, and its curvature.

    Minus the slope is the probability of the wrong class. All three keep their digits when small.
    """
    odds = exp(-abs(margin))
    likelier = 1.0 / (1.0 + odds)
    rarer = odds * likelier
    loss = log1p(odds) + (-margin if margin < 0 else 0.0)
    return loss, likelier if margin < 0 else rarer, likelier * rarer


@helper
def multinomial(scores: Array, codes: Array, slopes: Array, losses: Array) -> None:
    """For m = len(codes) rows: log Σₖ exp(scores[k]) − scores[code], into losses[:m].

    `scores` and `slopes` are (K, m or more). The scores become the probabilities, and the slopes
    are those less the classes' indicators. Small losses and slopes keep their digits.
    """
    n_classes, m = len(scores), len(codes)
    top, own, others = np.full(m, -np.inf), np.empty(m), np.zeros(m)
    for k in range(n_classes):
        for i in range(m):
            top[i] = scores[k, i] if scores[k, i] > top[i] else top[i]
    for i in range(m):
        losses[i] = top[i] - scores[codes[i], i]
    for k in range(n_classes):
        for i in range(m):
            scores[k, i] = exp(scores[k, i] - top[i])
        for i in range(m):
            others[i] += 0.0 if codes[i] == k else scores[k, i]
    for i in range(m):
        own[i] = scores[codes[i], i]
    for i in range(m):
        losses[i] += log1p(others[i] if own[i] == 1 else others[i] + own[i] - 1.0)
        own[i] = 1.0 / (own[i] + others[i])
    for k in range(n_classes):
        for i in range(m):
            scores[k, i] *= own[i]
        for i in range(m):
            wrong = others[i] * own[i]
            probability = scores[k, i]
            slopes[k, i] = -wrong if codes[i] == k else probability
