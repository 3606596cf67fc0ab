"""Kernels of the lasso and the elastic net."""
