"""One column of any library: numbers where they lie, or a code for each row and its levels."""

from collections.abc import Callable
from contextlib import suppress
from numbers import Number
from typing import Any, NamedTuple, NoReturn

import numpy as np
lazy import narwhals as nw
lazy import pandas as pd
lazy import polars as pl
lazy import pyarrow as pa
lazy from scipy.sparse import csc_array

from ..._base.libraries import is_a
from ..._base.messages import described
from ..._base.types import Array
from ..._native import core
from ..._problem.blocks import FEW_ROWS, Buffers, code_type
from ..._problem.design import Matrix
from ..arrays import as_array, as_real, is_missing, is_real_type

LEAST_CHUNK = 4096  # rows, on average; shorter chunks are quicker joined than read apart


class Categories(NamedTuple):
    codes: Array  # a position in `levels`; -1 for a missing value
    levels: Array  # of objects. Some may be unused
    is_declared: bool = False  # as a categorical, rather than found in plain values
    is_ordered: bool = False  # the levels are in the order that was declared


type Column = Categories | Buffers | Matrix  # the last is sparse. A missing number is NaN


def read_column(values: Any, name: str, as_factor: bool = False) -> Column:
    """Text and categoricals give `Categories`, and so does anything else if `as_factor`."""
    if is_a(values, "pandas", "Series"):
        return _read_pandas(values, name, as_factor)
    if is_a(values, "polars", "Series") and values.dtype.is_float() and not as_factor:
        return _read_chunks(values, lambda chunk: chunk.to_numpy()[:, None])  # sooner than narwhals
    if is_a(values, "pyarrow", "Array"):
        values = pa.chunked_array([values])
    if is_a(values, "polars", "Series") or is_a(values, "pyarrow", "ChunkedArray"):
        return _read_series(nw.from_native(values, series_only=True), name, as_factor)
    array = np.fromiter(values, object) if type(values) is list else as_array(values, name)
    return _read_array(array, name, as_factor)


def without_unused_levels(values: Any) -> Any:
    """So that a few rows of a categorical cost nothing for its other levels, or its order."""
    if is_a(values, "pandas", "Series"):
        if isinstance(values.dtype, pd.CategoricalDtype) and len(values.dtype.categories) > len(
            values
        ):
            codes = values.array.codes
            used = np.unique(codes[codes >= 0])
            codes = np.where(codes < 0, -1, used.searchsorted(codes))
            return pd.Series(pd.Categorical.from_codes(codes, values.dtype.categories.take(used)))
    elif is_a(values, "polars", "Series"):
        if len(values) < FEW_ROWS and isinstance(values.dtype, pl.Enum):
            return values.cast(pl.String)
    elif is_a(values, "pyarrow", "ChunkedArray") and len(values) < FEW_ROWS:
        return (
            values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values
        )
    return values


def _read_pandas(values: Any, name: str, as_factor: bool) -> Column:
    match dtype := values.dtype:
        case np.dtype() if dtype.kind != "O" or as_factor:
            return _read_array(values.values, name, as_factor)
        case pd.CategoricalDtype():
            codes = np.ascontiguousarray(values.array.codes)
            return Categories(codes, np.asarray(dtype.categories, object), True, True)
        case pd.ArrowDtype():
            return read_column(values.array.__arrow_array__(), name, as_factor)
        case pd.SparseDtype() if as_factor or np.equal(dtype.fill_value, 0) is not np.True_:
            return _read_pandas(values.sparse.to_dense(), name, as_factor)
        case pd.SparseDtype():
            stored, rows = as_real(values.array.sp_values, name), values.array.sp_index.indices
            return csc_array((stored, rows, [0, len(rows)]), shape=(len(values), 1))
    if dtype.kind in "biuf" and not as_factor:  # a nullable type
        whole = not values.hasnans
        array = (
            values.to_numpy(dtype.numpy_dtype) if whole else values.to_numpy(float, na_value=np.nan)
        )
        return _read_array(array, name, as_factor)
    if as_factor or pd.api.types.infer_dtype(values) == "string":
        codes, levels = values.factorize(sort=not as_factor)
        return _categories(codes, np.asarray(levels, object))
    return _read_array(np.asarray(values), name, as_factor)


def _read_series(series: Any, name: str, as_factor: bool) -> Column:
    """Of polars or Arrow, through narwhals."""
    native, dtype = series.to_native(), series.dtype
    is_polars = series.implementation.is_polars()
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _polars_categories(native) if is_polars else _arrow_categories(native)
    if dtype in (nw.Array, nw.List):
        return _read_vectors(series, name)
    if (dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean) and not as_factor:
        if series.null_count() or dtype in (nw.Int128, nw.UInt128):
            native = native.cast(pl.Float64) if is_polars else native.cast("f8", safe=False)
        return _read_chunks(native, lambda chunk: np.asarray(chunk)[:, None])
    if dtype.is_temporal() and not as_factor:
        _refuse_dates(name)
    return _read_array(as_array(native, name), name, as_factor)


def _read_chunks(native: Any, as_matrix: Callable[[Any], Array]) -> Buffers:
    is_polars, chunks = is_a(native, "polars", "Series"), [native]
    if (
        0
        < ((native.n_chunks() if is_polars else native.num_chunks) - 1) * LEAST_CHUNK
        < len(native)
    ):
        chunks = native.get_chunks() if is_polars else native.chunks
    return Buffers([_convertible(as_matrix(chunk)) for chunk in chunks])


def _read_vectors(series: Any, name: str) -> Column:
    native, lengths = series.to_native(), {*getattr(series.dtype, "shape", ())}
    if series.dtype == nw.List:
        lengths = set(series.list.len().unique().to_list())
    inner = series.dtype.inner
    if series.null_count() or len(lengths) != 1 or 0 in lengths or not inner.is_numeric():
        return _read_array(np.fromiter(series.to_list(), object), name, False)  # which says why
    (width,) = lengths

    def as_matrix(chunk: Any) -> Array:
        if is_a(chunk, "pyarrow", "ChunkedArray"):
            chunk = chunk.chunk(0) if chunk.num_chunks == 1 else chunk.combine_chunks()
        flat = chunk.explode() if series.implementation.is_polars() else chunk.flatten()
        return as_real(np.asarray(flat), name).reshape(-1, width)

    return _read_chunks(native, as_matrix)


def _polars_categories(values: Any) -> Categories:
    dtype = values.dtype
    if not (is_enum := dtype == pl.Enum):
        values = values.cast(pl.Enum(values.unique().drop_nulls().cast(pl.String).sort()))
    levels = values.dtype.categories.to_numpy().astype(object)
    codes = values.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return _categories(codes, levels, dtype != pl.String, is_enum)


def _arrow_categories(values: Any) -> Categories:
    is_declared = pa.types.is_dictionary(values.type)
    coded = (
        values.unify_dictionaries() if is_declared else values.dictionary_encode()
    ).combine_chunks()
    levels = np.fromiter(coded.dictionary.to_pylist(), object)
    codes = coded.indices.cast("i4").fill_null(-1).to_numpy()
    if coded.dictionary.null_count:
        codes = np.where(np.asarray(coded.dictionary.is_null())[codes], -1, codes)
    return _categories(codes, levels, is_declared, is_declared and values.type.ordered)


def _read_array(values: Array, name: str, as_factor: bool) -> Column:
    kind = values.dtype.kind
    if kind == "O" and not as_factor:
        return _read_objects(values, name)
    if as_factor or kind in "UST":
        if values.ndim != 1:
            raise ValueError(f"{name!r} has several values in each row, so cannot be a factor")
        return _categories_of(values)
    if kind in "mM":
        _refuse_dates(name)
    numbers = _convertible(as_real(values, f"column {name!r}"))
    return Buffers([numbers if numbers.ndim == 2 else numbers.reshape(len(numbers), 1)])


def _read_objects(values: Array, name: str) -> Column:
    cells = {type(cell): cell for cell in values if not is_missing(cell)}  # one of each type
    if all(map(is_real_type, cells)):
        numbers = [np.nan if is_missing(cell) else cell for cell in values]
        return Buffers([as_real(np.fromiter(numbers, object), f"column {name!r}")[:, None]])
    if all(isinstance(cell, str | bytes) for cell in cells.values()):
        return _categories_of(values)
    if all(isinstance(cell, list | tuple | np.ndarray) for cell in cells.values()):
        width = len(next(iter(cells.values())))
        rows = [[np.nan] * width if is_missing(cell) else cell for cell in values]
        with suppress(TypeError, ValueError):
            if (matrix := np.array(rows)).ndim == 2 and matrix.dtype.kind in "biufO":
                return Buffers([matrix.astype(float) if matrix.dtype == object else matrix])
        raise TypeError(f"column {name!r} has lists, which must hold numbers, as many in every row")
    if any(hasattr(cell, "isoformat") or hasattr(cell, "days") for cell in cells.values()):
        _refuse_dates(name)
    kinds = sorted(cells.values(), key=lambda cell: isinstance(cell, Number))
    raise TypeError(
        f"column {name!r} must hold only numbers or only text, but has "
        f"{' and '.join(map(described, kinds[:2]))}. Convert it, or make it a categorical"
    )


def _categories_of(values: Array) -> Categories:
    if values.dtype.kind != "O":
        levels, codes = np.unique(values, return_inverse=True)
        codes[(levels != levels)[codes]] = -1
        return _categories(
            codes, np.fromiter(levels if levels.dtype.kind in "mM" else levels.tolist(), object)
        )
    known = dict.fromkeys(values, -1)
    distinct = [level for level in known if not is_missing(level)]
    known |= {level: code for code, level in enumerate(distinct)}
    codes = np.fromiter(map(known.__getitem__, values), np.int32, len(values))
    return _categories(codes, np.fromiter(distinct, object))


def _categories(codes: Array, levels: Array, *flags: bool) -> Categories:
    return Categories(codes.astype(code_type(len(levels))), levels, *flags)


def _convertible(numbers: Array) -> Array:
    return numbers if core.is_convertible(numbers) else numbers.astype(np.float64)


def _refuse_dates(name: str) -> NoReturn:
    raise TypeError(
        f"column {name!r} has dates or times. Turn it into a number, such as days since a start, "
        "or into a categorical, such as its month; or leave it out"
    )
