"""X, from any container, as a design that the core can read in place."""

from collections.abc import Mapping
from typing import Any

import numpy as np
lazy from scipy import sparse

from .._base.libraries import is_sparse
from .._base.messages import counted
from .._base.types import Names
from .._native import core
from .._problem.design import MAX_INDEX, Dense, Design, Matrix, Sparse
from .arrays import as_real
lazy from .._problem.blocks import FEW_ROWS, Buffers, exact_float
lazy from .._problem.terms import Encoding
lazy from .frames import are_misnumbered, read_frame
lazy from .table.encoding import encode_any, read_numbers
lazy from .table.learning import Formula, learn, plain_formula
lazy from .table.table import Table, has_only_numbers


def read_features(X: Any, fitted: Names = None) -> tuple[Design, Names]:
    """Numeric X and its names. The core finds values that are not finite, in its first pass.

    Of named columns, only those in `fitted` are read, and in its order.
    """
    if type(X) is np.ndarray and core.reads_in_place(X):
        return Dense(X), None
    values, names = _read(X, fitted)
    return values if isinstance(values, Design) else read_numbers(values), names


def read_new(X: Any, intercept: bool, penalty_factor: Any) -> tuple[Design, Names, Encoding | None]:
    """X for a fit, with its encoding if it has factors, vectors or a formula.

    A term is penalised unless its `penalty_factor` is 0.
    """
    if type(X) is np.ndarray:
        return Dense(X) if core.reads_in_place(X) else _read_dense(X), None, None
    if not isinstance(X, Formula):
        values, names = _read(X, None)
        if isinstance(values, Design):
            return values, names, None
        if has_only_numbers(X):
            return read_numbers(values), names, None
        X = plain_formula(values)
    return learn(X, intercept, penalty_factor)


def _read(X: Any, fitted: Names) -> tuple[Design | Table, Names]:
    if type(X) is np.ndarray:
        return _read_dense(X), None
    if hasattr(type(X), "to_scipy_sparse"):  # from the package `sparse`
        X = X.to_scipy_sparse()
    values, names = (X, None) if is_sparse(X) else read_frame(X, fitted)
    if is_sparse(values):
        return Sparse(_read_sparse(values)), names
    return values if isinstance(values, Table) else _read_dense(values), names


def read_fitted(
    X: Any, n_fitted: int, fitted: Names, encoding: Encoding | None = None
) -> tuple[Design, Names]:
    """X as a model fitted on `n_fitted` columns takes it: by name if both have names."""
    if encoding is not None:
        return encode_any(encoding, X), fitted
    if type(X) is not np.ndarray and isinstance(X, Mapping) and not is_sparse(X):
        row = [X.get(name) for name in fitted or ()]
        X = np.array([row], float) if row and set(map(type, row)) <= {int, float} else [X]
    design, names = read_features(X, fitted)
    if names and not fitted and len(names) == n_fitted and are_misnumbered(names):
        raise ValueError(
            "X's columns are numbered out of order, and the model's have no names: put them in "
            "order, as pandas' X.sort_index(axis=1) does, or pass X.to_numpy() to go by position"
        )
    if design.n_columns != n_fitted:
        one_row = (design.n_rows, design.n_columns) == (n_fitted, 1)
        raise ValueError(
            f"X has {counted(design.n_columns, 'column')}, but the model has {n_fitted}"
            + "; give one row as [[...]]" * one_row
        )
    return design, names


def _read_dense(X: object) -> Design:
    array = as_real(X, "X")
    if array.ndim < 2:
        array = array.reshape(-1, 1)
    elif array.ndim > 2:
        raise ValueError(f"X must have 1 or 2 dimensions, but has shape {array.shape}")
    if core.reads_in_place(array):
        return Dense(array)
    if len(array) >= FEW_ROWS and array.size > core.SMALL_SIZE and core.is_convertible(array):
        return Buffers([array])
    return Dense(array.astype(exact_float(array.dtype)))


def _read_sparse(X: Any) -> Matrix:
    """X itself if the core can read it. SciPy's flags may be stale, so none is trusted."""
    X = _compressed(X)
    by_rows = X.format == "csr"
    n_lines, limit = X.shape if by_rows else X.shape[::-1]
    starts = _read_starts(X, n_lines)
    index_type = np.int32 if X.indices.dtype == np.int32 else np.int64
    indices = np.require(X.indices, index_type, ["C", "A"])
    bad, repeats = core.survey_indices(indices, starts, limit)
    if bad >= 0:
        line = np.searchsorted(starts, bad, "right") - 1
        raise ValueError(
            f"sparse X has index {indices[bad]} in {'row' if by_rows else 'column'} {line}, "
            f"which is out of range for shape {X.shape}"
        )
    layout, count = sparse.csr_array if by_rows else sparse.csc_array, starts[-1]
    if repeats:  # add them up in their own type, as `toarray` does: True and True make True
        X = layout((X.data[:count], indices[:count], starts), shape=X.shape, copy=True)
        X.sum_duplicates()
        return _read_sparse(X)
    values = np.require(X.data, exact_float(X.dtype), ["C", "A"])
    untouched = values is X.data and indices is X.indices and X.indptr.dtype.kind == "i"
    if by_rows and untouched and index_type is np.int32 and len(values) == len(indices) == count:
        return X
    values, indices = values[:count], indices[:count]
    if count <= MAX_INDEX:
        indices, starts = indices.astype(np.int32, copy=False), starts.astype(np.int32)
    return layout((values, indices, starts), shape=X.shape).tocsr()


def _compressed(X: Any) -> Any:
    """A real matrix in CSR or CSC format, whose indices are yet to be checked."""
    if X.ndim == 1:
        X = X.reshape((-1, 1))
    if X.ndim != 2:
        raise ValueError(f"sparse X must have 1 or 2 dimensions, but has shape {X.shape}")
    if max(X.shape) > MAX_INDEX:
        raise ValueError(f"sparse X has shape {X.shape}, past the limit of {MAX_INDEX:,} a side")
    as_real(np.empty(0, X.dtype), "X")
    try:  # SciPy's conversions trust the indices, which only a new matrix checks
        if X.format == "coo":
            X = sparse.coo_array((X.data, X.coords), shape=X.shape)
        elif X.format == "bsr":
            X = sparse.bsr_array((X.data, X.indices, X.indptr), shape=X.shape)
            X.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"sparse X is malformed: {error}") from None
    return X if X.format == "csc" else X.tocsr()


def _read_starts(X: Any, n_lines: int) -> Any:
    starts = np.require(X.indptr, np.int64, ["C", "A"])
    if (
        starts.shape != (n_lines + 1,)
        or starts[0] != 0
        or starts[-1] > min(len(X.indices), len(X.data))
        or (starts[1:] < starts[:-1]).any()
    ):
        raise ValueError(
            f"sparse X has a malformed indptr: it must have {n_lines + 1} entries that rise from 0 "
            f"to at most the number of indices and of values"
        )
    return starts
