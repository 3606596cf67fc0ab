"""Sparse linear classifiers: the lasso and the elastic net."""
