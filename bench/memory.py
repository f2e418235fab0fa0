"""Peak memory of a fit beyond its input."""

import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .fits import PATIENCE, our_call
from .problem import Problem
from .timing import isolated
from .workloads import draw_labels, synthetic

COLUMNS = ["Workload", "X, MB", "Peak beyond the input, MB", "Share of X"]


def _bytes(n: int, p: int) -> Problem:
    """Return counts of 0 to 2 in int8, as genotypes are. The first 20 columns hold the signal."""
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(n, p), dtype=np.int8)
    return Problem(X, draw_labels(X[:, :20] - 1, rng))


LAYOUTS: dict[str, Callable[[], Problem]] = {
    f"1,000,000 x 100, {dtype.__name__}, {layout}": partial(
        synthetic, 1_000_000, 100, dtype=dtype, order=layout[0]
    )
    for dtype in (np.float64, np.float32)
    for layout in ("C", "Fortran")
} | {
    "1,000,000 x 100, float64, polars": partial(synthetic, 1_000_000, 100, frame="polars"),
    "400,000 x 400, int8": partial(_bytes, 400_000, 400),
}


def _measure(make: Callable[[], Problem]) -> tuple[int, int]:
    problem = make()
    our_call(replace(problem, X=problem.X[:1000], y=problem.y[:1000]))()  # to finish the imports
    call = our_call(problem)
    tracemalloc.start()  # the core takes all its memory from NumPy, which reports it here
    call()
    return problem.X.nbytes, tracemalloc.get_traced_memory()[1]


def measure(name: str) -> tuple[int, int]:
    """Return the bytes of X and the extra bytes at the peak of a fit, for one of `LAYOUTS`."""
    return isolated(partial(_measure, LAYOUTS[name]), PATIENCE)
