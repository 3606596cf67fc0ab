"""Clusters of touching places in a map, by union and find."""

from typing import NamedTuple

import numpy as np

from ..jit import Array, helper, kernel


class Lattice(NamedTuple):
    """Places in C order. They touch along one axis at a time, the first as a graph says."""

    shape: Array
    indptr: Array  # The graph's rows, compressed. It need not be symmetric.
    indices: Array


@helper
def _root(parents: Array, place: int) -> int:
    while parents[place] != place:
        parents[place] = parents[parents[place]]
        place = parents[place]
    return place


@helper
def _join(parents: Array, a: int, b: int) -> None:
    if parents[b] >= 0:
        a, b = _root(parents, a), _root(parents, b)
        parents[max(a, b)] = min(a, b)


@kernel
def cluster_masses(
    maps: Array, cuts: Array, means: Array, lattice: Lattice, roots: Array, masses: Array
) -> Array:
    """The largest mass in each map (maps, places), or −∞ if no place is above its cut.

    For the last map, it leaves each place's first fellow in `roots`, or −1, and at that first
    place the cluster's summed excess over `means` in `masses`.
    """
    shape, indptr, indices = lattice
    n_places, largest = maps.shape[1], np.full(len(maps), -np.inf)
    inner, above = n_places // shape[0], np.empty(n_places + 1, np.intp)
    for m in range(len(maps)):
        count = 0
        for place in range(n_places):
            is_above = maps[m, place] > cuts[place]
            roots[place], masses[place], above[count] = place if is_above else -1, 0.0, place
            count += is_above
        for place in above[:count]:
            first, rest = divmod(place, inner)
            for other in indices[indptr[first] : indptr[first + 1]]:
                _join(roots, place, other * inner + rest)
            stride = inner
            for size in shape[1:]:
                stride //= size
                if rest // stride % size:
                    _join(roots, place, place - stride)
        for place in above[:count]:
            roots[place] = _root(roots, place)
            masses[roots[place]] += maps[m, place] - means[place]
        for place in above[:count]:
            largest[m] = max(largest[m], masses[roots[place]])
    return largest
