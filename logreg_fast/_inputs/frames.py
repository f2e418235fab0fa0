"""The numbers and the column names of a frame from any library."""

import sys
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from .._base.libraries import is_a, is_dask, is_sparse, row_index, unwrapped
from .._base.messages import column_label, listing
from .._base.types import Floats, Names
from .arrays import as_real


def read_frame(X: Any, fitted: Names) -> tuple[Any, Names]:
    """An array or a sparse matrix, and its names. What is not a frame is left as it is."""
    if isinstance(X, list | tuple) and X:  # it may be rows of a frame
        if is_a(X[0], "pandas", "Series"):
            return read_frame(sys.modules["pandas"].DataFrame(X), fitted)
        if isinstance(X[0], tuple) and (fields := getattr(X[0], "_fields", None)):
            rows = np.array(X, object)
            return _picked(rows, fields, fitted, rows)
    if isinstance(X, list | tuple | float | int):
        return X, None
    native = unwrapped(X)
    if is_a(native, "pandas", "DataFrame"):
        return _read_pandas(*_picked(native, native.columns.tolist(), fitted, native.iloc))
    if is_a(X, "xarray", "DataArray"):
        if X.ndim == 1:
            return _read_other(X.to_series(), fitted)
        native = X.values
    if _is_array(native):
        names = column_names(X)
        return _picked(native, names, fitted, native) if names else (native, None)
    return _read_other(native, fitted)


def column_names(values: Any) -> Names:
    """Those of a frame, even a lazy one, or of a labelled array. Anything else has none."""
    if values is None or type(values) in (np.ndarray, list, tuple, float, int):
        return None
    labels = None
    if is_a(values, "formulaic", "ModelMatrix") and values.model_spec is not None:
        labels = values.model_spec.column_names
    elif is_a(values, "patsy", "DesignMatrix") and hasattr(values, "design_info"):
        labels = values.design_info.column_names  # which its slices lack
    elif is_a(values, "xarray", "DataArray") and values.ndim > 1:
        labels = row_index(values, -1)
    elif is_dask(values):
        labels = getattr(values, "columns", None) if values.ndim > 1 else None
    elif not _is_array(values):
        import narwhals as nw

        frame = nw.from_native(unwrapped(values), pass_through=True)
        labels = frame.columns if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None
    return None if labels is None else tuple(map(str, labels))


def _is_array(values: Any) -> bool:
    return isinstance(values, np.ndarray) or is_sparse(values)


def numbered(n_columns: int) -> tuple[str, ...]:
    """The names that pandas gives to columns that have none."""
    return tuple(map(str, range(n_columns)))


def are_misnumbered(names: tuple[str, ...]) -> bool:
    """Whether they are pandas' or polars' default names, in another order."""
    numbers, expected = tuple(n.removeprefix("column_") for n in names), numbered(len(names))
    return numbers != expected and {*numbers} == {*expected}


def _positions_of(names: tuple[str, ...], fitted: Names) -> list[int] | None:
    """Where the fitted columns are among `names`, or None if X is to be taken as it is."""
    if fitted is None or names == fitted:
        return None
    for plain, other in (names, fitted), (fitted, names):
        if plain == numbered(len(plain)) and not any(map(str.isdigit, other)):
            return None  # default numbers say nothing about names that are not numbers
    known = {name: position for position, name in enumerate(names)}
    if missing := [repr(name) for name in fitted if name not in known]:
        unseen = listing([repr(name) for name in sorted({*names} - {*fitted})])
        raise ValueError(
            f"X's columns differ from those fitted; missing: {listing(missing)}"
            + f"; unseen: {unseen}" * bool(unseen)
        )
    return [known[name] for name in fitted]


def _picked(X: Any, labels: Any, fitted: Names, by_position: Any) -> tuple[Any, Names]:
    """X's fitted columns, and their names."""
    names = tuple(map(str, labels))
    _refuse_repeats(names)
    positions = _positions_of(names, fitted)
    return (X, names or None) if positions is None else (by_position[:, positions], fitted)


def _refuse_repeats(names: Any) -> None:
    if len(set(names)) < len(names):
        repeated = listing([repr(name) for name, count in Counter(names).items() if count > 1])
        raise ValueError(f"X repeats column names: {repeated}. Rename or drop the copies")


def _read_pandas(X: Any, names: Names) -> tuple[Any, Names]:
    # narwhals would take ten times as long as a small fit to tell us this much.
    kinds = set(X.dtypes.to_numpy())
    if kinds and all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
        single = np.can_cast(np.result_type(*kinds), np.float32)
        return X.to_numpy(np.float32 if single else np.float64), names
    if any(is_a(kind, "pandas", "SparseDtype") for kind in kinds):
        return _read_sparse_columns(X, names), names
    import narwhals as nw

    return _read_columns(nw.from_native(X), names), names


def _read_sparse_columns(X: Any, names: Names) -> Any:
    """A pandas frame of which some columns are sparse, as a CSC matrix."""
    from scipy import sparse

    values, rows = [], []
    for j, (_, column) in enumerate(X.items()):
        array = column.array
        if is_a(array.dtype, "pandas", "SparseDtype"):
            if array.dtype.subtype.kind in "biuf" and np.equal(array.fill_value, 0) is np.True_:
                values.append(array.sp_values)
                rows.append(array.sp_index.indices)
                continue
            column = column.sparse.to_dense()
        dense = _read_pandas(column.to_frame(), names and names[j : j + 1])[0][:, 0]
        rows.append(np.flatnonzero(dense))
        values.append(dense[rows[-1]])
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csc_array((np.concatenate(values), np.concatenate(rows), starts), shape=X.shape)


def _read_other(X: Any, fitted: Names) -> tuple[Any, Names]:
    import narwhals as nw

    if is_a(X, "pyarrow", "Table"):
        _refuse_repeats(X.column_names)
    frame = X if is_dask(X) else nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(frame, nw.LazyFrame) or is_a(X, "dask.dataframe", "DataFrame"):
        raise TypeError("X is a lazy frame: collect it first")
    if isinstance(frame, nw.Series):
        if frame.name is None or (isinstance(frame.name, str) and not frame.name):
            return read_frame(frame.to_frame(), None)[0], None
        return read_frame(frame.to_frame(), fitted)
    if not isinstance(frame, nw.DataFrame):
        return X, None
    frame, names = _picked(frame, frame.columns, fitted, frame)
    return _read_columns(frame, names), names


def _read_columns(frame: Any, names: Names) -> Any:
    import narwhals as nw

    dtypes = set(frame.schema.dtypes())
    alike = len(dtypes) == 1 and next(iter(dtypes)).is_float()
    if alike and not frame.implementation.is_pandas_like():  # whose other floats become objects
        return frame.to_numpy()
    matrix = np.empty(frame.shape, np.float32 if dtypes == {nw.Float32} else np.float64, "F")
    for column, series in enumerate(frame.iter_columns()):
        matrix[:, column] = _read_column(series, column_label(names, column))
    return matrix


def _read_column(series: Any, label: str) -> Floats:
    """Its numbers, with NaN for any that is missing."""
    import narwhals as nw

    # Arrow will not round a large integer, and an unknown type may be one that is new to narwhals.
    if series.dtype in (nw.Int64, nw.UInt64, nw.Object, nw.Unknown):
        with suppress(TypeError):
            if not series.null_count():
                return as_real(series.to_numpy(), "X")
            values = np.full(len(series), np.nan)
            values[~series.is_null().to_numpy()] = as_real(series.drop_nulls().to_numpy(), "X")
            return values
    elif series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return np.asarray(series.cast(nw.Float64).to_numpy())
    raise TypeError(
        f"X must be numeric, but {label} has type {series.dtype}. Encode text or categories "
        "first, with pandas.get_dummies, polars' to_dummies or scikit-learn's OneHotEncoder"
    )
