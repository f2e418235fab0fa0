"""Peak memory of a fit beyond its input."""

import tracemalloc
from functools import partial

import numpy as np

from .fits import PATIENCE, our_call
from .timing import isolated
from .workloads import synthetic

COLUMNS = ["Workload", "X, MB", "Peak beyond the input, MB", "Share of X"]
LAYOUTS = {
    f"1,000,000 x 100, {dtype}, {layout}": (dtype, layout[0])
    for dtype in ("float64", "float32")
    for layout in ("C", "Fortran")
}


def _measure(dtype: str, order: str) -> tuple[int, int]:
    problem = synthetic(1_000_000, 100, dtype=np.dtype(dtype).type, order=order)
    call = our_call(problem)
    tracemalloc.start()  # the core takes all its memory from NumPy, which reports it here
    call()
    return problem.X.nbytes, tracemalloc.get_traced_memory()[1]


def measure(name: str) -> tuple[int, int]:
    """Return the bytes of X and the extra bytes at the peak of a fit, for one of `LAYOUTS`."""
    return isolated(partial(_measure, *LAYOUTS[name]), PATIENCE)
