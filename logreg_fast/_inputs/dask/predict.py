"""Predictions that stay lazy."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from ..._base.types import Floats
from ..._dask.partitions import unique_name
from ..._native import core
from ..response import check_offset_columns
from .alignment import align


def predict_lazily(model: Any, X: Any, offset: Any, output: core.Output) -> Floats:
    """A Dask array with a chunk for each partition of X. Its columns are checked at once."""
    partitions = align(ordered=True, X=X, offset=offset)
    check_offset_columns(offset, model.classes)
    no_rows = np.empty((0, *X.shape[1:])) if isinstance(X, da.Array) else X._meta
    meta = model._predict(no_rows, None, output)
    name = unique_name("predict")
    keys = [(name, i, 0)[: 1 + meta.ndim] for i in range(len(partitions.inputs))]
    predict = partial(model._predict, output=output, n_threads=1)  # Dask fills the cores
    graph = partitions.graph | partitions.tasks(predict, keys)
    chunks = (partitions.lengths, *((size,) for size in meta.shape[1:]))
    result: Any = da.Array(graph, name, chunks, meta=meta)  # type: ignore[no-untyped-call]
    return result  # type: ignore[no-any-return]
