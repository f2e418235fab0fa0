"""The one place that picks between rows in memory and rows on Dask."""

from typing import Any

import numpy as np

from .._base.libraries import is_dask
from .._problem.data import Data, LocalData, refuse_too_large
from .arrays import check_aligned
from .features import read_new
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
    intercept: bool = True,
    penalty_factor: Any = 0,
    ordinal: bool = False,
) -> Data:
    """Check the data arguments that every entry point shares.

    `intercept` and `penalty_factor` decide which factors have a reference level: see `read_new`.
    """
    threads = thread_count(n_threads)
    if not (type(X) is type(y) is np.ndarray and weights is trials is None):
        check_aligned(X=X, y=y, weights=weights, trials=trials, offset=offset)
    if type(X) is not np.ndarray and is_dask(X):
        rows = {"y": y, "weights": weights, "trials": trials, "offset": offset}
        return read_dask(X, classes, threads, intercept, penalty_factor, ordinal, **rows)
    design, names, encoding = read_new(X, intercept, penalty_factor)
    if design.n_rows == 0:
        raise ValueError("X has no rows")
    response = read_response(y, design.n_rows, weights, trials, offset, classes, ordinal)
    data = LocalData(design, response, names, threads, encoding)
    refuse_too_large(data.n_rows, data.layout)
    return data
