"""What X and y go through before scikit-learn's validation, or in its place."""

from typing import Any

import numpy as np

from .._base.libraries import is_a, is_sparse, unwrapped
from .._inputs.arrays import as_real
from .._inputs.labels import as_labels, factorise

# The core finds values that are not finite in its first pass, and reads any layout in place.
VALIDATION = {"accept_sparse": ("csr", "csc"), "ensure_all_finite": False}
SINGLE = np.dtype(np.float32)


def screened(X: Any) -> Any:
    """scikit-learn would drop a mask or a wrapped frame's names, and take bfloat16 for text."""
    unusual = isinstance(X, np.ndarray) and (np.ma.is_masked(X) or X.dtype.kind == "V")
    return as_real(X, "X") if unusual else unwrapped(X)


def screened_labels(y: Any) -> Any:
    """scikit-learn would make a class of a list's NaN or an Arrow null, and round large numbers."""
    if y is None or (type(y) is np.ndarray and y.dtype.kind != "O"):
        return y
    labels = as_labels(y, "y")
    if labels.dtype.kind == "O":
        factorise(labels.ravel(), "y")  # which refuses any that is missing
    return y if is_a(y, "pandas", "Series", "DataFrame") else labels


def dtype_of(X: Any) -> Any:
    """That of a matrix. A table has none, and counts as float64."""
    return X.dtype if isinstance(X, np.ndarray) or is_sparse(X) else np.float64


def is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size > 0
