"""Data for the tests: a few readable numbers that Hypothesis can shrink, and the rows they make."""

import numpy as np
from hypothesis import strategies as st

seeds = st.integers(0, 2**32 - 1)


def blobs(seed, counts, d, apart=0.8):
    """Overlapping classes with correlated columns, in shuffled order."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    mixing = np.eye(d) + 0.5 * rng.standard_normal((d, d)) / np.sqrt(d)
    centres = apart * rng.standard_normal((len(counts), d)) / np.sqrt(max(d / 4, 1))
    return (rng.standard_normal((len(y), d)) + centres[y]) @ mixing, y


def tables(rows=(12, 40), classes=(2, 4), features=(1, 5)):
    counts = st.lists(st.integers(*rows), min_size=classes[0], max_size=classes[1])
    return st.builds(blobs, seeds, counts, st.integers(*features))


def weights_for(y, kind, seed=0):
    rng = np.random.default_rng(seed)
    if kind == "whole":
        return rng.choice([0.0, 1, 1, 1, 2, 3], len(y))
    return None if kind is None else rng.uniform(0.2, 2, len(y)) * (1e-3 if kind == "small" else 1)


weight_kinds = st.sampled_from([None, "whole", "real", "small"])
