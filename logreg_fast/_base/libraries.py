"""Tell other libraries' containers apart, without importing those libraries."""

import sys
from functools import lru_cache
from typing import Any


def is_a(value: object, module: str, *classes: str) -> bool:
    """`isinstance` for a library's classes, which have no instances until it has been imported."""
    return _is_subclass(type(value), module, classes)  # type: ignore[arg-type]


@lru_cache(1024)
def _is_subclass(kind: type, module: str, classes: tuple[str, ...]) -> bool:
    return issubclass(kind, tuple(getattr(sys.modules.get(module), k, ()) for k in classes))


def is_dask_frame(values: object) -> bool:
    return is_a(values, "dask.dataframe", "DataFrame", "Series")


def unwrapped(values: Any) -> Any:
    """The container inside a wrapper, and an Arrow batch as a table."""
    if is_a(values, "formulaic", "ModelMatrix"):
        values = values.__wrapped__
    if is_a(values, "narwhals", "DataFrame", "Series"):
        values = values.to_native()
    if is_a(values, "pyarrow", "RecordBatch"):
        values = sys.modules["pyarrow"].table(values)
    return values


def row_index(values: Any, axis: int = 0) -> Any:
    """The pandas index along an axis, or None."""
    values = unwrapped(values)
    if is_a(values, "pandas", "Series", "DataFrame"):
        return values.axes[axis]
    if is_a(values, "xarray", "DataArray") and values.ndim:
        return values.indexes.get(values.dims[axis])
    return None


def is_dask(X: object) -> bool:
    dask = hasattr(type(X), "__dask_graph__") and sys.modules.get("dask")
    return bool(dask and dask.is_dask_collection(X))


def is_sparse(X: object) -> bool:
    return is_a(X, "scipy.sparse", "sparray", "spmatrix")
