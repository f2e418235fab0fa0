"""The races of one fit or one path from a matrix."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..contender import Race, ours
from ..problem import Problem
from ..workloads import dirty, draw_labels, in_raw_units, real, real_case, synthetic, text
from .solvers import fit_race, our_fit


def _text(n: int, p: int, words: int) -> Problem:
    X = text(n, p, words)
    return Problem(X, draw_labels(X, np.random.default_rng(1)), l2=0.1)


def _bytes(n: int, p: int) -> Problem:
    """Return counts of 0 to 2 in int8, as genotypes are. The first 20 columns hold the signal."""
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(n, p), dtype=np.int8)
    return Problem(X, draw_labels(X[:, :20] - 1, rng))


WORKLOADS: dict[str, dict[str, Callable[[], Problem]]] = {
    "small": {
        "200 x 5": lambda: synthetic(200, 5),
        "2,000 x 20, rho 0.5": lambda: synthetic(2000, 20, rho=0.5),
        "100 x 2, no penalty": lambda: synthetic(100, 2, l2=0.0),
        "700 x 10, no penalty": lambda: synthetic(700, 10, l2=0.0),
        "500 x 8, dirty": lambda: dirty(500, 8),
        "birthwt, no penalty": lambda: Problem(*real_case("birthwt_terms")[:2], l2=0.0),
        "spambase, every tenth row": lambda: real("spambase", slice(None, None, 10)),
    },
    "dense": {
        "1,000,000 x 50": lambda: synthetic(1_000_000, 50),
        "200,000 x 200, rho 0.9": lambda: synthetic(200_000, 200, rho=0.9),
        "20,000 x 1,000": lambda: synthetic(20_000, 1000),
        "100,000 x 40, dirty": lambda: dirty(100_000, 40),
        "flights": lambda: real("flights"),
        "adult": lambda: real("adult"),
        "spambase": lambda: real("spambase"),
    },
    "wide": {
        "500 x 10,000, rho 0.5": lambda: synthetic(500, 10_000, rho=0.5),
        "100 x 2,000, dirty, l2 = 10,000": lambda: dirty(100, 2000, l2=1e4),
        "20,000 x 100,000, text, l2 = 0.1": lambda: _text(20_000, 100_000, 60),
        "leukemia_all": lambda: real("leukemia_all"),
        "imdb, l2 = 0.1": lambda: real("imdb", l2=0.1),
        "sms_spam, l2 = 0.1": lambda: real("sms_spam", l2=0.1),
    },
    "multinomial": {
        "50,000 x 30, 5 classes": lambda: synthetic(50_000, 30, rho=0.5, classes=5),
        "20,000 x 384, rho 0.5, 10 classes, float32": lambda: synthetic(
            20_000, 384, rho=0.5, classes=10, dtype=np.float32
        ),
        "10,000 x 20, 4 classes, dirty": lambda: dirty(10_000, 20, classes=4),
        "letter": lambda: real("letter"),
        "satellite": lambda: real("satellite"),
        "reuters8, l2 = 0.1": lambda: real("reuters8", l2=0.1),
    },
    "lasso": {
        "50,000 x 200, rho 0.9, l1 = 0.01 max": lambda: synthetic(50_000, 200, rho=0.9).lasso(0.01),
        "800 x 6,000, rho 0.6, l1 = 0.1 max": lambda: synthetic(800, 6000, rho=0.6).lasso(0.1),
        "20,000 x 50, dirty, l1 = 0.001 max": lambda: dirty(20_000, 50).lasso(0.001),
        "leukemia_all, l1 = 0.05 max": lambda: real("leukemia_all").lasso(0.05),
        "imdb, l1 = 0.02 max": lambda: real("imdb").lasso(0.02),
        "sms_spam, l1 = 0.01 max": lambda: real("sms_spam").lasso(0.01),
        "spambase, l1 = 0.00001 max": lambda: real("spambase").lasso(1e-5),
    },
    "paths": {
        "path, 20,000 x 100, rho 0.5": lambda: synthetic(20_000, 100, rho=0.5).path(1e-3),
        "path, 800 x 6,000, rho 0.6": lambda: synthetic(800, 6000, rho=0.6).path(0.01),
        "path, 5,000 x 30, dirty": lambda: dirty(5000, 30).path(1e-4),
        "path, 3,000 x 40, 5 classes": lambda: synthetic(3000, 40, rho=0.5, classes=5).path(1e-3),
        "path, leukemia_all": lambda: real("leukemia_all").path(0.01),
        "path, imdb": lambda: real("imdb").path(0.01),
        "path, 200 x 300, groups of 6": lambda: synthetic(200, 300, rho=0.5, group_size=6).path(
            0.01
        ),
        "path, 1,500 x 3,000, groups of 6": lambda: synthetic(
            1500, 3000, rho=0.5, group_size=6
        ).path(0.01),
    },
    "sweep": {
        "20 x 1": lambda: synthetic(20, 1),
        "50 x 500": lambda: synthetic(50, 500),
        "300 x 4, 3 classes": lambda: synthetic(300, 4, classes=3),
        "1,000 x 1,000": lambda: synthetic(1000, 1000),
        "5,000 x 300, rho 0.99": lambda: synthetic(5000, 300, rho=0.99),
        "30 x 200,000": lambda: synthetic(30, 200_000),
        "500,000 x 1, no penalty": lambda: synthetic(500_000, 1, l2=0.0),
        "10,000,000 x 3": lambda: synthetic(10_000_000, 3),
        "200,000 x 60, float32": lambda: synthetic(200_000, 60, rho=0.5, dtype=np.float32),
        "200,000 x 40, Fortran": lambda: synthetic(200_000, 40, rho=0.5, order="F"),
        "100,000 x 30, weak signal": lambda: synthetic(100_000, 30, signal=0.1),
        "100,000 x 30, strong signal": lambda: synthetic(100_000, 30, signal=30.0),
        "300,000 x 20, rare events": lambda: synthetic(300_000, 20, intercept=-9.0),
        "50,000 x 25, raw units": lambda: in_raw_units(synthetic(50_000, 25, rho=0.7)),
        "100,000 x 25, pandas": lambda: synthetic(100_000, 25, rho=0.5, frame="pandas"),
        "100,000 x 25, polars": lambda: synthetic(100_000, 25, rho=0.5, frame="polars"),
        "100,000 x 80, one thread": lambda: synthetic(100_000, 80, rho=0.7, threads=1),
        "10,000 x 100, 20 classes, float32, Fortran": lambda: synthetic(
            10_000, 100, rho=0.5, classes=20, dtype=np.float32, order="F"
        ),
        "5,000 x 10, 200 classes": lambda: synthetic(5000, 10, classes=200),
        "10,000 x 1,000,000, 0.01% filled": lambda: synthetic(10_000, 10**6, density=1e-4),
        "100,000 x 10,000, 0.1% filled": lambda: synthetic(100_000, 10_000, density=1e-3),
        "50,000 x 1,000, 2% filled, CSC": lambda: synthetic(50_000, 1000, density=0.02, order="F"),
        "50,000 x 100, 30% filled": lambda: synthetic(50_000, 100, density=0.3),
        "10,000 x 5,000, 0.5% filled, 10 classes": lambda: synthetic(
            10_000, 5000, density=0.005, classes=10
        ),
        "500 x 5,000, elastic net": lambda: synthetic(500, 5000, rho=0.5).lasso(0.1, l2=1.0),
        "100 x 200, rho 0.7, lasso": lambda: synthetic(100, 200, rho=0.7).lasso(0.03),
        "5,000 x 100, 4 classes, lasso": lambda: synthetic(5000, 100, classes=4).lasso(0.05),
    },
}

# No peer is entered for these.
ALONE: dict[str, dict[str, Callable[[], Problem]]] = {
    "fashion": {"fashion_mnist": lambda: real("fashion_mnist")},
    "memory": {
        f"1,000,000 x 100, {dtype.__name__}, {layout}": partial(
            synthetic, 1_000_000, 100, dtype=dtype, order=layout[0]
        )
        for dtype in (np.float64, np.float32)
        for layout in ("C", "Fortran")
    }
    | {
        "1,000,000 x 100, float64, polars": partial(synthetic, 1_000_000, 100, frame="polars"),
        "400,000 x 400, int8": partial(_bytes, 400_000, 400),
    },
}

RACES: dict[str, dict[str, Callable[[], Race]]] = {
    group: {name: lambda make=make: fit_race(make()) for name, make in workloads.items()}
    for group, workloads in WORKLOADS.items()
} | {
    group: {name: lambda make=make: Race(make(), ours(our_fit), {}) for name, make in named.items()}
    for group, named in ALONE.items()
}
