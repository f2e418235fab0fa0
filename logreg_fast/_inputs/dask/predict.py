"""Predictions that stay lazy."""

# mypy: allow-untyped-calls

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from ..._base.libraries import is_dask_frame
from ..._base.types import Floats
from ..._native import core
from ..arrays import check_aligned
from ..response import check_offset_columns
from .alignment import align, check_indexes


def predict_lazily(model: Any, X: Any, offset: Any, output: core.Output) -> Floats:
    """A Dask array with a chunk for each partition of X. Its columns are checked at once."""
    partitions = align(ordered=True, X=X, offset=offset)
    if _sources(X) != _sources(offset):
        check_indexes(X=X, offset=offset)
    check_offset_columns(offset, model.classes)
    no_rows = X._meta if is_dask_frame(X) else np.empty((0, *X.shape[1:]))
    meta = model._predict(no_rows, 0, output)
    tasks = partitions.tasks(partial(_predict, model, output), *[0] * (meta.ndim - 1))
    chunks = (partitions.lengths, *((size,) for size in meta.shape[1:]))
    return da.Array(partitions.graph | tasks, min(tasks)[0], chunks, meta=meta)  # type: ignore[return-value]


def _predict(model: Any, output: core.Output, X: Any, offset: Any) -> Any:
    check_aligned(X=X, offset=offset)
    return model._predict(X, offset, output, n_threads=1)  # Dask fills the cores


def _sources(values: Any) -> set[str]:
    """What a Dask frame is computed from."""
    steps = values.expr.walk() if is_dask_frame(values) else ()
    return {step._name for step in steps if not step.dependencies()}
