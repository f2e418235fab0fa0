"""The problems of the race: seeded synthetic data, and real data found beside the checkout."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from .problem import Problem

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def draw_labels(
    X: Any, rng: np.random.Generator, classes: int = 2, signal: float = 2.0, intercept: float = 0.0
) -> np.ndarray:
    """Draw from a logistic model whose true scores have standard deviation `signal`."""
    scores = X @ rng.standard_normal((X.shape[1], 1 if classes == 2 else classes))
    scores *= signal / scores.std(axis=0)
    if classes == 2:
        return (scores[:, 0] + intercept > rng.logistic(size=len(scores))).astype(np.int64)
    labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return np.unique(labels, return_inverse=True)[1]


def synthetic(
    n: int,
    p: int,
    *,
    rho: float = 0.0,
    density: float | None = None,
    classes: int = 2,
    signal: float = 2.0,
    intercept: float = 0.0,
    dtype: type = np.float64,
    order: str = "C",
    **options: Any,
) -> Problem:
    """Return a problem with standard normal columns, correlated as ``rho ** abs(i - j)``.

    With `density`, ``X`` is sparse with independent entries, and `order` picks CSR or CSC.
    `options` go to `Problem`.
    """
    rng = np.random.default_rng(0)
    if density is None:
        X = rng.standard_normal((p, n))
        for j in range(1, p if rho else 0):
            X[j] = rho * X[j - 1] + np.sqrt(1 - rho**2) * X[j]
        X = X.T.astype(dtype, order=order, copy=False)
    else:
        layout = {"C": "csr", "F": "csc"}[order]
        X = scipy.sparse.random(n, p, density, layout, dtype, rng, rng.standard_normal)
    return Problem(X, draw_labels(X, rng, classes, signal, intercept), **options)


def real(name: str, **options: Any) -> Problem:
    """Return a real data set, unscaled and in float64; FileNotFoundError where it is absent."""
    with np.load(DATA / f"{name}.npz") as file:
        if "X" in file:
            X = np.ascontiguousarray(file["X"])
        else:
            parts = file["data"], file["indices"], file["indptr"]
            X = scipy.sparse.csr_matrix(parts, shape=tuple(file["shape"]))
        return Problem(X.astype(np.float64), file["y"].astype(np.int64), **options)


def _in_raw_units(problem: Problem) -> Problem:
    """Spread the columns' scales over four decades, and move them off zero."""
    return replace(problem, X=(problem.X + 3) * np.geomspace(0.1, 1000, problem.X.shape[1]))


WORKLOADS: dict[str, dict[str, Callable[[], Problem]]] = {
    "small": {
        "200 x 5": lambda: synthetic(200, 5),
        "2,000 x 20, rho 0.5": lambda: synthetic(2000, 20, rho=0.5),
        "700 x 10, no penalty": lambda: synthetic(700, 10, l2=0.0),
    },
    "dense": {
        "1,000,000 x 50": lambda: synthetic(1_000_000, 50),
        "200,000 x 200, rho 0.9": lambda: synthetic(200_000, 200, rho=0.9),
        "20,000 x 1,000": lambda: synthetic(20_000, 1000),
        "flights": lambda: real("flights"),
        "adult": lambda: real("adult"),
        "spambase": lambda: real("spambase"),
    },
    "wide": {
        "leukemia_all": lambda: real("leukemia_all"),
        "imdb, l2 = 0.1": lambda: real("imdb", l2=0.1),
        "sms_spam, l2 = 0.1": lambda: real("sms_spam", l2=0.1),
    },
    "multinomial": {
        "letter": lambda: real("letter"),
        "satellite": lambda: real("satellite"),
        "reuters8, l2 = 0.1": lambda: real("reuters8", l2=0.1),
    },
    "lasso": {
        "leukemia_all, l1 = 0.05 max": lambda: real("leukemia_all").lasso(0.05),
        "imdb, l1 = 0.02 max": lambda: real("imdb").lasso(0.02),
        "50,000 x 200, rho 0.9, l1 = 0.01 max": lambda: synthetic(50_000, 200, rho=0.9).lasso(0.01),
    },
    "fashion": {"fashion_mnist": lambda: real("fashion_mnist")},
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
        "50,000 x 25, raw units": lambda: _in_raw_units(synthetic(50_000, 25, rho=0.7)),
        "100,000 x 25, pandas": lambda: synthetic(100_000, 25, rho=0.5, frame="pandas"),
        "100,000 x 25, polars": lambda: synthetic(100_000, 25, rho=0.5, frame="polars"),
        "100,000 x 80, one thread": lambda: synthetic(100_000, 80, rho=0.7, threads=1),
        "50,000 x 30, 5 classes": lambda: synthetic(50_000, 30, rho=0.5, classes=5),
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
        "20,000 x 384, rho 0.5, 10 classes, float32": lambda: synthetic(
            20_000, 384, rho=0.5, classes=10, dtype=np.float32
        ),
        "5,000 x 100, 4 classes, lasso": lambda: synthetic(5000, 100, classes=4).lasso(0.05),
    },
}

PATHS: dict[str, Callable[[], Problem]] = {
    "path, tall: 20,000 x 100, rho 0.5": lambda: synthetic(20_000, 100, rho=0.5).path(1e-3),
    "path, wide: leukemia_all": lambda: real("leukemia_all").path(0.01),
    "path, sparse: imdb": lambda: real("imdb").path(0.01),
    "path, multinomial: 3,000 x 40, 5 classes": lambda: synthetic(
        3000, 40, rho=0.5, classes=5
    ).path(1e-3),
}
