"""Peak memory of a fit beyond its input, as the operating system counts it."""

import resource
import sys
from functools import partial

import numpy as np

from .fits import PATIENCE, our_call
from .problem import Problem
from .timing import isolated

COLUMNS = ["Workload", "X, MB", "Peak beyond the input, MB", "Share of X (target under 15%)"]
LAYOUTS = {
    f"1,000,000 x 100, {dtype}, {layout}": (dtype, layout[0])
    for dtype in ("float64", "float32")
    for layout in ("C", "Fortran")
}


def _peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _measure(dtype: str, order: str) -> tuple[int, int]:
    rng = np.random.default_rng(0)
    X = np.empty((1_000_000, 100), dtype, order)
    y = np.empty(len(X), np.int64)
    # In blocks, since a large temporary would raise the peak beforehand and hide the fit's.
    for start in range(0, len(X), 1000):
        rows = slice(start, start + 1000)
        X[rows] = rng.standard_normal((1000, 100))
        y[rows] = 0.2 * X[rows].sum(axis=1) > rng.logistic(size=1000)
    our_call(Problem(X[:1000].copy(order), y[:1000]))()  # loads the libraries
    before = _peak_bytes()
    our_call(Problem(X, y))()
    return X.nbytes, _peak_bytes() - before


def measure(name: str) -> tuple[int, int]:
    """Return the bytes of X and the extra bytes at the peak of a fit, for one of `LAYOUTS`."""
    return isolated(partial(_measure, *LAYOUTS[name]), PATIENCE)
