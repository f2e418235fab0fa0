"""The one place that picks between rows in memory and rows on Dask."""

from typing import Any

import numpy as np

from .._base.libraries import is_dask
from .._problem.data import Data, LocalData, refuse_too_large
from .arrays import check_aligned
from .features import read_features
from .options import thread_count
from .response import read_response
lazy from .dask.data import read_dask


def read_data(
    X: Any,
    y: Any,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    n_threads: int | None = None,
    classes: Any = None,
) -> Data:
    """Check the data arguments that every entry point shares."""
    threads = thread_count(n_threads)
    if not (type(X) is type(y) is np.ndarray and weights is trials is None):
        check_aligned(X=X, y=y, weights=weights, trials=trials, offset=offset)
    if type(X) is not np.ndarray and is_dask(X):
        return read_dask(X, classes, threads, y=y, weights=weights, trials=trials, offset=offset)
    design, names = read_features(X)
    if design.n_rows == 0:
        raise ValueError("X has no rows")
    response = read_response(y, design.n_rows, weights, trials, offset, classes)
    data = LocalData(design, response, names, threads)
    refuse_too_large(data.n_rows, data.layout)
    return data
