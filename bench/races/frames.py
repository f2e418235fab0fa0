"""Races that start from a data frame: fits with factors, a row as a dict, and a formula."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from ..contender import Call, Contender, Race, ours
from ..problem import Problem
from ..workloads import SHARED, draw_labels, synthetic, zipf_codes
from .solvers import encoder, factors_of, fit_race, our_fit

FORMULA = "y ~ x0 + I(x0**2) + x1 + x2 * f0"


def _one_hot(table: Any) -> scipy.sparse.csr_matrix:
    """Return the matrix on which solutions are judged. The table's numbers come first."""
    factors = factors_of(table)
    blocks = [scipy.sparse.csr_matrix(table.drop(columns=factors).to_numpy(np.float64))]
    for name in factors:
        indicators = scipy.sparse.identity(len(table[name].cat.categories), format="csr")
        blocks.append(indicators[table[name].cat.codes.to_numpy()])
    return scipy.sparse.hstack(blocks, format="csr")


def synthetic_frame(n: int, numbers: int, levels: list[int]) -> Problem:
    """Return standard normal columns, and categoricals whose k-th level has a share of 1 / k."""
    import pandas as pd

    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"x{j}": rng.standard_normal(n) for j in range(numbers)})
    for j, size in enumerate(levels):
        names = [f"level {k:05}" for k in range(size)]
        factor = pd.Categorical.from_codes(zipf_codes(rng, size, n), names)
        table[f"f{j}"] = factor.remove_unused_categories()
    X = _one_hot(table)
    return Problem(X, draw_labels(X, rng), table=table)


def _flights() -> Problem:
    import pandas as pd

    table = pd.read_parquet(SHARED / "tables" / "flights.parquet")
    y = table.pop("late").to_numpy(np.int64)
    table = table.astype(dict.fromkeys(factors_of(table), "category"))
    return Problem(_one_hot(table), y, table=table)


def as_text(problem: Problem) -> Problem:
    """Return the same problem, with plain text in place of its categoricals."""
    text = dict.fromkeys(factors_of(problem.table), "str")
    return replace(problem, table=problem.table.astype(text))


def _categorical_race(name: str) -> Race:
    return fit_race(TABLES[name]())


def _text_race(name: str) -> Race:
    return replace(fit_race(as_text(TABLES[name]())), settings_of=name)


def _our_row(lf: Any, problem: Problem, _: None) -> Call:
    model, row = our_fit(lf, problem, None).run(), problem.table.head(1).to_dict("records")[0]
    return Call(partial(model.predict_proba, row), values=np.ravel)


def _pipeline_row(library: Any, problem: Problem, _: None) -> Call:
    """The pipeline takes no dict, so it gets a frame of one row, made beforehand."""
    from sklearn.pipeline import make_pipeline

    model = library.LogisticRegression(solver="newton-cholesky", tol=1e-8)
    pipeline = make_pipeline(encoder(problem.table), model).fit(problem.table, problem.y)
    return Call(partial(pipeline.predict_proba, problem.table.head(1)), values=np.ravel)


def _our_formula(lf: Any, problem: Problem, _: None) -> Call:
    table = problem.table.assign(y=problem.y)
    return Call(partial(lf.fit, FORMULA, table), values=lambda model: model.log_likelihood)


def _statsmodels_formula(library: Any, problem: Problem, _: None) -> Call:
    table = problem.table.assign(y=problem.y)
    return Call(lambda: library.logit(FORMULA, table).fit(disp=False), values=lambda fit: fit.llf)


TABLES: dict[str, Callable[[], Problem]] = {
    "500,000 rows, 8 numbers, 5 to 200 levels": lambda: synthetic_frame(
        500_000, 8, [5, 12, 50, 200]
    ),
    "400,000 rows, 4 numbers, 20 to 60,000 levels": lambda: synthetic_frame(
        400_000, 4, [20, 300, 5000, 60_000]
    ),
    "flights, with factors": _flights,
}
RACES: dict[str, dict[str, Callable[[], Race]]] = {
    "frames": {
        name + suffix: partial(race, name)
        for name in TABLES
        for suffix, race in (("", _categorical_race), (", as text", _text_race))
    },
    "frame_calls": {
        "1,000,000 x 50, polars frame": lambda: Race(
            synthetic(1_000_000, 50, frame="polars"), ours(our_fit), {}
        ),
        "1,000,000 x 50, Fortran array": lambda: Race(
            synthetic(1_000_000, 50, order="F"), ours(our_fit), {}
        ),
        "predict_proba, one row as a dict": lambda: Race(
            as_text(synthetic_frame(5000, 8, [5, 12, 50, 200])),
            ours(_our_row),
            {"sklearn pipeline": Contender("sklearn.linear_model", _pipeline_row, threaded=False)},
        ),
        "formula, 200 rows": lambda: Race(
            as_text(synthetic_frame(200, 3, [3])),
            ours(_our_formula),
            {"statsmodels": Contender("statsmodels.formula.api", _statsmodels_formula)},
        ),
    },
}
