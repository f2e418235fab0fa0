"""X as the core reads it in place."""

from typing import Any, NoReturn, TypeAlias

import numpy as np

from .._base.messages import first_true, place
from .._base.types import Indices, Names
from .._native import core

Matrix: TypeAlias = Any  # a 2-D ndarray or a SciPy CSR array or matrix, of float32 or float64
MAX_INDEX = 2**31 - 1


def design_of(X: Matrix) -> Any:
    if type(X) is np.ndarray:
        return core.DenseDesign(X)
    indices = X.indices.astype(np.int32, copy=False)
    starts = np.ascontiguousarray(X.indptr, np.int64)
    return core.SparseDesign(X.data, indices, starts, X.shape[1])


def take_columns(X: Matrix, columns: Indices, n_threads: int) -> Matrix:
    if type(X) is np.ndarray:
        return core.select_dense_columns(design_of(X), columns, n_threads)
    return csr_of(*core.select_columns(design_of(X), columns), len(columns))


def csr_of(values: Any, indices: Any, starts: Any, n_columns: int) -> Matrix:
    from scipy import sparse

    starts = starts.astype(np.int32) if starts[-1] <= MAX_INDEX else starts
    return sparse.csr_array((values, indices, starts), shape=(len(starts) - 1, n_columns))


def refuse_not_finite(X: Matrix, names: Names) -> None:
    """Raise for X's first NaN or infinity, if it has one."""
    step = max(1, 2**20 // max(1, X.shape[1])) if type(X) is np.ndarray else max(1, X.shape[0])
    for first in range(0, X.shape[0], step):
        block = X[first : first + step]
        values = block if type(X) is np.ndarray else block.data
        if (bad := ~np.isfinite(values)).any():
            index = first_true(bad)
            kind = "NaN (a missing value)" if np.isnan(values[index]) else "infinity"
            if type(X) is not np.ndarray:
                row = int(np.searchsorted(block.indptr, index[0], "right")) - 1
                index = (row, block.indices[index[0]])
            raise ValueError(f"X has {kind}{place((first + index[0], index[1]), names)}")


def refuse_overflow(X: Matrix, names: Names) -> NoReturn:
    """Explain why sums over X were not finite."""
    refuse_not_finite(X, names)
    X = X if type(X) is np.ndarray else X.copy()  # SciPy may sort its indices in place
    row, column = np.unravel_index(abs(X).argmax(), X.shape) if min(X.shape) else (0, 0)
    if min(X.shape) and abs(value := X[row, column]) > 1e30:
        where = place((int(row), int(column)), names)
        raise ValueError(f"X has {value:.3g}{where}, which overflows float64 in sums: rescale it")
    raise ValueError("weights, offset, start or a penalty is so large that sums overflow float64")
