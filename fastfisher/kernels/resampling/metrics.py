"""Shuffling labels, and scoring many sets of answers at once."""

import numpy as np

from ..jit import Array, kernel


@kernel
def shuffle_within(labels: Array, order: Array, starts: Array, uniforms: Array) -> Array:
    """One copy of `labels` for each row of `uniforms`, shuffled within each cell.

    Cell c is order[starts[c] : starts[c + 1]].
    """
    shuffled = np.empty(uniforms.shape, labels.dtype)
    for b in range(len(uniforms)):
        row = shuffled[b]
        for c in range(len(starts) - 1):
            for at in range(starts[c], starts[c + 1]):  # Fisher and Yates's, inside out.
                other = order[starts[c] + np.intp(uniforms[b, at] * (at - starts[c] + 1))]
                row[order[at]] = row[other]
                row[other] = labels[order[at]]
    return shuffled


@kernel
def accuracies(
    truth: Array, answers: Array, weights: Array, starts: Array, n_classes: int, balanced: bool
) -> Array:
    """The accuracy, or the mean recall of the classes present, of each row of `answers` on each
    span between `starts`. The rows of `truth` repeat. NaN for a span without weight."""
    result = np.empty((len(answers), len(starts) - 1))
    hits, totals = np.empty(n_classes), np.empty(n_classes)
    for b in range(len(answers)):
        right, given = truth[b % len(truth)], answers[b]
        for f in range(len(starts) - 1):
            span = range(np.uintp(starts[f]), np.uintp(starts[f + 1]))
            score = count = 0.0
            if balanced:
                for k in range(n_classes):
                    hits[k] = totals[k] = 0.0
                for i in span:
                    weight = weights[i] if len(weights) else 1.0
                    hits[right[i]] += weight * (right[i] == given[i])
                    totals[right[i]] += weight
                for k in range(n_classes):
                    if totals[k] > 0:
                        score, count = score + hits[k] / totals[k], count + 1
            else:
                for i in span:
                    weight = weights[i] if len(weights) else 1.0
                    score, count = score + weight * (right[i] == given[i]), count + weight
            result[b, f] = score / count
    return result


@kernel
def areas_under_roc(negatives: Array, positives: Array) -> Array:
    """The chance that a positive outscores a negative, a tie counting half, for each row.

    The rows are sorted, and padded with infinity. NaN if a class is missing.
    """
    areas = np.empty(len(positives))
    for b in range(len(positives)):
        low, wins, below, up_to, n_positive = negatives[b], 0.0, 0, 0, 0
        for score in positives[b]:
            if score == np.inf:
                break
            while below < len(low) and low[below] < score:
                below += 1
            up_to = max(up_to, below)
            while up_to < len(low) and low[up_to] <= score:
                up_to += 1
            wins, n_positive = wins + (below + up_to) / 2, n_positive + 1
        while up_to < len(low) and low[up_to] < np.inf:
            up_to += 1
        areas[b] = wins / (float(n_positive) * up_to)
    return areas
