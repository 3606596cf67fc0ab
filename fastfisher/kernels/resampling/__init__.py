"""Folds, permutations, the batched loop, and metrics."""
