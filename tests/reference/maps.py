"""Clusters and cross-validated distances, in plain loops."""

from itertools import permutations

import numpy as np


def clusters_of(is_in, adjacency):
    """Lists of places, by flooding. `adjacency` is dense, for the first axis, or None."""

    def touch(a, b):
        axes = np.flatnonzero(np.subtract(a, b))
        if len(axes) != 1:
            return False
        if axes[0] == 0 and adjacency is not None:
            return bool(adjacency[a[0], b[0]] or adjacency[b[0], a[0]])
        return abs(a[axes[0]] - b[axes[0]]) == 1

    left, found = set(map(tuple, np.argwhere(is_in))), []
    while left:
        members = [left.pop()]
        for place in members:
            near = {other for other in left if touch(place, other)}
            members += near
            left -= near
        found.append(members)
    return found


def cluster_p_values(score, null, threshold, adjacency=None):
    maps = np.concatenate([score[None], null])

    def masses(own):
        p_values = (maps >= own - 1e-12).mean(axis=0)
        excess = own - maps.mean(axis=0)
        found = clusters_of(p_values <= threshold + 1e-12, adjacency)
        return [(sum(excess[place] for place in members), members) for members in found]

    peaks = np.array([max((mass for mass, _ in masses(own)), default=-np.inf) for own in maps])
    p_values = np.ones(score.shape)
    for mass, members in masses(score):
        p_values[tuple(np.transpose(members))] = np.mean(peaks >= mass - 1e-9)
    return p_values


def crossnobis(X, y, groups, shrinkage):
    """For a number as the shrinkage."""
    classes = np.unique(y)
    has_residuals = len(set(zip(y, groups, strict=True))) < len(y)

    def precision(r, s):
        rows = np.full(len(y), True) if has_residuals else (groups != r) & (groups != s)
        cells = (y + 1000 * groups * has_residuals)[rows]
        residuals = X[rows] - np.array([X[rows][cells == cell].mean(axis=0) for cell in cells])
        covariance = residuals.T @ residuals / (len(cells) - len(set(cells)))
        return np.linalg.pinv(
            (1 - shrinkage) * covariance + shrinkage * np.diag(np.diag(covariance)), 1e-11
        )

    precisions = {pair: precision(*pair) for pair in permutations(np.unique(groups), 2)}
    distances = np.zeros((len(classes), len(classes)))
    for j, k in permutations(classes, 2):
        shared = set(groups[y == j]) & set(groups[y == k])
        gaps = {
            r: X[(groups == r) & (y == j)].mean(0) - X[(groups == r) & (y == k)].mean(0)
            for r in shared
        }
        products = [gaps[r] @ precisions[r, s] @ gaps[s] for r, s in permutations(shared, 2)]
        distances[j, k] = np.mean(products) / X.shape[1]
    return distances
