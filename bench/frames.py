"""Races that start from a data frame: fits with factors, a row as a dict, and a formula."""

import importlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from .fits import PATIENCE, our_call, race_fit
from .peers import encoder, factors_of
from .problem import Problem
from .report import Row
from .timing import DidNotFinishError, best_time, isolated
from .workloads import DATA, draw_labels, synthetic

Call = Callable[[], Any]


def _one_hot(table: pd.DataFrame) -> scipy.sparse.csr_matrix:
    """Return the matrix on which solutions are judged. The table's numbers come first."""
    factors = factors_of(table)
    blocks = [scipy.sparse.csr_matrix(table.drop(columns=factors).to_numpy(np.float64))]
    for name in factors:
        indicators = scipy.sparse.identity(len(table[name].cat.categories), format="csr")
        blocks.append(indicators[table[name].cat.codes.to_numpy()])
    return scipy.sparse.hstack(blocks, format="csr")


def synthetic_frame(n: int, numbers: int, levels: list[int]) -> Problem:
    """Return standard normal columns, and categoricals whose k-th level has a share of 1 / k."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"x{j}": rng.standard_normal(n) for j in range(numbers)})
    for j, size in enumerate(levels):
        shares = 1 / np.arange(1, size + 1)
        codes = rng.choice(size, n, p=shares / shares.sum())
        factor = pd.Categorical.from_codes(codes, [f"level {k:05}" for k in range(size)])
        table[f"f{j}"] = factor.remove_unused_categories()
    X = _one_hot(table)
    return Problem(X, draw_labels(X, rng), table=table)


def _flights() -> Problem:
    with open(DATA.with_name("tables") / "flights.parquet", "rb") as file:
        table = pd.read_parquet(file)
    y = table.pop("late").to_numpy(np.int64)
    table = table.astype(dict.fromkeys(factors_of(table), "category"))
    return Problem(_one_hot(table), y, table=table)


def as_text(problem: Problem) -> Problem:
    """Return the same problem, with plain text in place of its categoricals."""
    text = dict.fromkeys(factors_of(problem.table), "str")
    return replace(problem, table=problem.table.astype(text))


def _race_text(name: str, make: Callable[[], Problem], with_peers: bool) -> Row:
    """Race with the peers' settings that were found for the categoricals."""
    row = race_fit(name, lambda: as_text(make()), with_peers)
    return replace(row, workload=f"{name}, as text")


def _numeric(**container: str) -> tuple[Call, dict[str, Call]]:
    return our_call(synthetic(1_000_000, 50, **container)), {}


def _one_row() -> tuple[Call, dict[str, Call]]:
    """The pipeline takes no dict, so it gets a frame of one row, made beforehand."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    problem = as_text(synthetic_frame(5000, 8, [5, 12, 50, 200]))
    model, first = our_call(problem)(), problem.table.head(1)
    pipeline = make_pipeline(encoder(problem.table), LogisticRegression())
    rival = partial(pipeline.fit(problem.table, problem.y).predict_proba, first)
    return partial(model.predict_proba, first.to_dict("records")[0]), {"sklearn pipeline": rival}


def _formula() -> tuple[Call, dict[str, Call]]:
    from statsmodels.formula.api import logit

    problem = as_text(synthetic_frame(200, 3, [3]))
    arguments = "y ~ x0 + I(x0**2) + x1 + x2 * f0", problem.table.assign(y=problem.y)
    ours = partial(importlib.import_module("logreg_fast").fit, *arguments)
    return ours, {"statsmodels": lambda: logit(*arguments).fit(disp=False)}


def _race_call(name: str, set_up: Callable[[], Any], with_peers: bool) -> Row:
    def job() -> Row:
        ours, rivals = set_up()
        row = Row(name, best_time(ours)[0])
        if with_peers and rivals:
            row.theirs, row.peer = min((best_time(call)[0], k) for k, call in rivals.items())
        return row

    try:
        return isolated(job, PATIENCE)
    except DidNotFinishError as error:
        return Row(name, failure=str(error))


TABLES: dict[str, Callable[[], Problem]] = {
    "500,000 rows, 8 numbers, 5 to 200 levels": partial(
        synthetic_frame, 500_000, 8, [5, 12, 50, 200]
    ),
    "400,000 rows, 4 numbers, 20 to 60,000 levels": partial(
        synthetic_frame, 400_000, 4, [20, 300, 5000, 60_000]
    ),
    "flights, with factors": _flights,
}
CALLS = {
    "1,000,000 x 50, polars frame": partial(_numeric, frame="polars"),
    "1,000,000 x 50, the same as a C array": partial(_numeric, order="C"),
    "1,000,000 x 50, the same as a Fortran array": partial(_numeric, order="F"),
    "predict_proba, one row as a dict": _one_row,
    "formula, 200 rows": _formula,
}

RACES: dict[str, dict[str, Callable[[bool], Row]]] = {
    "frames": {
        name + suffix: partial(race, name, make)
        for name, make in TABLES.items()
        for suffix, race in (("", race_fit), (", as text", _race_text))
    },
    "frame_calls": {name: partial(_race_call, name, set_up) for name, set_up in CALLS.items()},
}
