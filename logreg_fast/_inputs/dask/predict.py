"""Predictions that stay lazy."""

# mypy: allow-untyped-calls

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from ..._base.libraries import is_dask_frame
from ..._base.types import Floats
from ..._native import core
from ..response import check_offset_columns
from .alignment import align, check_indexes


def predict_lazily(model: Any, X: Any, offset: Any, output: core.Output) -> Floats:
    """A Dask array with a chunk for each partition of X. Its columns are checked at once."""
    partitions = align(ordered=True, X=X, offset=offset)
    check_indexes(X=X, offset=offset)
    check_offset_columns(offset, model.classes)
    predict = partial(model._predict, output=output, n_threads=1)  # Dask fills the cores
    meta = predict(X._meta if is_dask_frame(X) else np.empty((0, *X.shape[1:])), None)
    tasks = partitions.tasks(predict, *[0] * (meta.ndim - 1))
    chunks = (partitions.lengths, *((size,) for size in meta.shape[1:]))
    return da.Array(partitions.graph | tasks, min(tasks)[0], chunks, meta=meta)  # type: ignore[return-value]
