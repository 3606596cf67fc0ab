"""Sparse matrices as checked CSR, since the kernels follow their indices blindly."""

from typing import Any

import numpy as np

from ..kernels.inputs.sparse import inspect_indices


def checked_csr(X: Any, name: str = "X") -> Any:
    """X in CSR form, with indices in range and without duplicates. X itself is not changed."""
    if X.ndim != 2:
        raise ValueError(
            f"{name} must have rows and columns, not shape {X.shape}. Reshape your data."
        )
    if X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")
    if X.format == "csc":
        inspect_compressed(X, name)
    elif X.format != "csr":
        X = X.tocoo()
        for axis, indices, size in zip(("row", "column"), (X.row, X.col), X.shape, strict=True):
            if len(indices) and not 0 <= indices.min() <= indices.max() < size:
                raise ValueError(
                    f"{name} is a malformed sparse matrix: a {axis} index is out of range."
                )
    X = X.tocsr()
    if not inspect_compressed(X, name):
        # Built afresh, because SciPy may remember the matrix as canonical.
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape, copy=True)
        X.sum_duplicates()
    return X.astype(np.float64) if X.dtype.itemsize > 8 or X.dtype.kind == "b" else X


def inspect_compressed(X: Any, name: str) -> bool:
    """Raise if a compressed matrix is malformed; say whether its indices rise strictly."""
    (count, size), axis = (X.shape, "row") if X.format == "csr" else (X.shape[::-1], "column")
    if len(X.indptr) != count + 1 or len(X.indices) != len(X.data) or X.indptr[0] != 0:
        raise ValueError(
            f"{name} is a malformed sparse matrix: for shape {X.shape} it has {len(X.indptr)} "
            f"pointers, {len(X.indices)} indices and {len(X.data)} values."
        )
    at, rising = inspect_indices(X.indptr, X.indices, size)
    if at >= 0:
        raise ValueError(
            f"{name} is a malformed sparse matrix: {axis} {at} has indices out of range for "
            f"shape {X.shape}."
        )
    return rising
