"""Fits of data that is not in the process's memory.

``python -m bench.out_of_core memmap`` fits a file four times as large as the process may allocate.
``python -m bench.out_of_core dask`` counts a Dask fit's rounds, and the bytes that each moves.
"""

import argparse
import pickle
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

import logreg_fast as lf

BLOCK = 50_000  # rows drawn at a time
PARTITION = 125_000  # rows


def true_coef(n_columns: int) -> NDArray[np.float64]:
    """Coefficients that give standard normal columns scores of standard deviation 2."""
    coef = np.random.default_rng(0).normal(size=n_columns)
    return 2 * coef / np.linalg.norm(coef)


def draw(n_rows: int, n_columns: int, seed: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    rng = np.random.default_rng([1, seed])
    X = rng.standard_normal((n_rows, n_columns))
    return X, X @ true_coef(n_columns) > rng.logistic(size=n_rows)


def fit_memory_map(gigabytes: float, n_columns: int = 100) -> None:
    """Write X to a temporary file, and fit it under RLIMIT_DATA, which Linux enforces."""
    n_blocks = round(gigabytes * 1e9 / (8 * n_columns * BLOCK))
    y = np.empty((n_blocks, BLOCK), bool)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "X.bin"
        with path.open("wb") as file:
            for number in range(n_blocks):
                block, y[number] = draw(BLOCK, n_columns, number)
                block.tofile(file)
        X = np.memmap(path, np.float64, "r", shape=(y.size, n_columns))
        limits = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (X.nbytes // 4, limits[1]))
        start = time.perf_counter()
        try:
            model = lf.fit(X, y.ravel())
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, limits)
        seconds = time.perf_counter() - start
    print(f"X: {y.size:,} x {n_columns}, {X.nbytes / 1e9:.1f} GB")
    print(f"Allocations capped at {X.nbytes / 4e9:.1f} GB")
    print(f"Converged: {model.converged}, in {model.n_iter} steps and {seconds:.1f} s")
    print(f"Largest error in a coefficient: {np.abs(model.coef - true_coef(n_columns)).max():.4f}")


def count_rounds(entry: Callable[..., Any], X: Any, y: Any, **options: Any) -> tuple[int, ...]:
    """The number of rounds, and the most bytes that went to and came from a partition in one."""
    import dask
    import dask.array as da

    sent, received = [], []

    def get(graph: Any, keys: Any, **_: Any) -> Any:
        results = dask.get(graph, keys)
        sent.append(max(len(pickle.dumps(graph[key])) for key in keys))
        received.append(max(len(pickle.dumps(result)) for result in results))
        return results

    spread = da.from_array(X, (PARTITION, -1), name=False), da.from_array(y, PARTITION)
    # Without the tree, each partition's own task and result are those that reach `get`.
    with patch("logreg_fast._dask.partitions.FAN_IN", np.inf), dask.config.set(scheduler=get):
        entry(*spread, **options)
    return len(sent), max(sent), max(received)


def report_rounds() -> None:
    def report(case: str, X: Any, y: Any, entry: Any = lf.fit, **options: Any) -> None:
        counts = " | ".join(f"{count:,}" for count in count_rounds(entry, X, y, **options))
        print(f"| {len(X):,} x {X.shape[1]}{case} | {counts} |")

    print("| Data | Rounds | Bytes to a partition | Bytes from a partition |\n|---|---|---|---|")
    report("", *draw(8_000_000, 20, 0))
    X, y = draw(1_000_000, 20, 0)
    rng = np.random.default_rng(2)
    report("", X, y)
    report(", sorted by label", X[np.argsort(y)], np.sort(y))
    report(", 1 event in 1,000", X, y & (rng.random(len(y)) < 0.002))
    report(", `l1=1000`", X, y, l1=1000)
    report(", `infer`", X, y, lf.infer)
    report(", 3 classes", X, y + (X[:, 0] > rng.logistic(size=len(y))) * 1)
    report("", *draw(500_000, 200, 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["memmap", "dask"])
    parser.add_argument("--gigabytes", type=float, default=4.0, help="the size of the file")
    arguments = parser.parse_args()
    if arguments.what == "memmap":
        fit_memory_map(arguments.gigabytes)
    else:
        report_rounds()


if __name__ == "__main__":
    main()
