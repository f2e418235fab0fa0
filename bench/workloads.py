"""The data of the race: seeded synthetic problems, and real ones found beside the checkout."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from .problem import Problem

SHARED = Path(os.environ.get("LOGREG_FAST_SHARED", Path(__file__).resolve().parents[2] / "shared"))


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


def real(name: str, rows: slice = slice(None), **options: Any) -> Problem:
    """Return a real data set, unscaled and in float64; FileNotFoundError where it is absent."""
    with np.load(SHARED / "data" / f"{name}.npz") as file:
        if "X" in file:
            X = np.ascontiguousarray(file["X"])
        else:
            parts = file["data"], file["indices"], file["indptr"]
            X = scipy.sparse.csr_matrix(parts, shape=tuple(file["shape"]))
        return Problem(X[rows].astype(np.float64), file["y"][rows].astype(np.int64), **options)


def real_case(name: str) -> tuple[np.ndarray, Any, dict[str, Any]]:
    """Return a real table's design matrix for a formula, its outcome, and its other arguments."""
    import formulaic
    import pandas as pd

    case = json.loads((SHARED / "tables" / f"{name}.json").read_text())
    table = pd.read_parquet(SHARED / "tables" / f"{name.partition('_')[0]}.parquet")
    outcome, terms = case["formula"].split("~")
    X = np.ascontiguousarray(formulaic.model_matrix(terms, table).to_numpy(np.float64)[:, 1:])
    return X, codes(table[outcome.strip()]), {"table": table} | case["arguments"]


def codes(column: Any) -> np.ndarray:
    """Return a pandas column's labels as 0..K-1, in their declared or sorted order."""
    return column.factorize(sort=True)[0].astype(np.int64)


def in_raw_units(problem: Problem) -> Problem:
    """Spread the columns' scales over four decades, and move them off zero."""
    return replace(problem, X=(problem.X + 3) * np.geomspace(0.1, 1000, problem.X.shape[1]))


def dirty(n: int, p: int, **options: Any) -> Problem:
    """Return a problem in raw units, sorted by label, with outliers and a near copy of a column."""
    problem, rng = synthetic(n, p, rho=0.5, **options), np.random.default_rng(1)
    X, y = problem.X[np.argsort(problem.y, stable=True)], np.sort(problem.y)
    X[:, 1] = X[:, 0] + 1e-3 * rng.standard_normal(n)
    X[rng.random(X.shape) < 0.002] *= 30
    return in_raw_units(replace(problem, X=X, y=y))


def text(n: int, p: int, words: int) -> scipy.sparse.csr_matrix:
    """Return word counts that follow Zipf's law, scaled to rows of unit length."""
    columns = (p ** np.random.default_rng(0).random(n * words)).astype(np.int32) - 1
    X = scipy.sparse.csr_matrix((np.ones(n * words), (np.arange(n).repeat(words), columns)), (n, p))
    X.data = np.log1p(X.data) * np.log(2 + X.indices)  # as TF-IDF, it favours rare words
    X.data /= np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])).repeat(np.diff(X.indptr))
    return X


def zipf_codes(rng: np.random.Generator, levels: int, n: int) -> np.ndarray:
    """Draw from 0..levels-1, where the k-th has a share in proportion to 1 / k."""
    shares = 1 / np.arange(1, levels + 1)
    return rng.choice(levels, n, p=shares / shares.sum())
