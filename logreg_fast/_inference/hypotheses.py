"""Joint tests: Wald's, and the likelihood ratio. Type II is as in Fox and Weisberg (2019)."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.special import chdtrc, fdtrc
lazy from scipy.linalg import solve_triangular

from .._base.types import Floats, Mask
from .._base.warnings import ConvergenceWarning, warn
from .._estimating.pipeline import fit_data
from .._problem.data import LocalData
from .._problem.penalty import ElasticNet
from .._solving.newton import LEAST_TOL, Settings
from .uncertainty import Uncertainty, norms
lazy from .._problem.terms import Encoding

type Test = tuple[float, int]  # a chi-squared statistic and its degrees of freedom


def hypotheses(encoding: Encoding | None, n_columns: int) -> Iterator[tuple[Mask, Mask]]:
    """Each term's columns, and those of its relatives: the interactions that contain it."""
    if encoding is None:
        yield from ((own, np.zeros(n_columns, bool)) for own in np.eye(n_columns, dtype=bool))
        return
    parts = [{v.label for product in term.products for v in product} for term in encoding.terms]
    owners = np.repeat(np.arange(len(parts)), encoding.widths)
    for t, own in enumerate(parts):
        yield owners == t, np.array([own < other for other in parts])[owners]


def wald_test(known: Uncertainty, estimates: Floats, tested: Mask, relatives: Mask) -> Test:
    """That the `tested` parameters are zero, given that their `relatives` are.

    With the relatives first, it is the sum of the last squares among the whitened estimates.
    """
    order = np.append(np.flatnonzero(relatives), np.flatnonzero(tested))
    values, df = estimates.take(order), int(tested.sum())
    root, noise = (
        stack.reshape(len(stack), estimates.size)[:, order] for stack in (known.root, known.noise)
    )
    if not df or not np.isfinite(values).all():
        return math.nan, df
    upper = np.linalg.qr(root, "r")
    if len(upper) < len(order) or not upper.diagonal().all():
        return math.nan, df
    whitened = solve_triangular(upper, np.vstack([values, noise]).T, "T", check_finite=False)
    is_noise = not (norms(whitened[:, 1:].T) <= 1).all()  # as with more parameters than clusters
    return math.nan if is_noise else float(np.sum(whitened[-df:, 0] ** 2)), df


def is_confounded(relations: Floats, aliased: Mask, own: Mask, relatives: Mask) -> bool:
    """Whether a column that was left out could stand in for those that a test sets to zero.

    `relations` has the slopes of each `aliased` column's relation to the others.
    """
    involved = relations != 0
    stands_in = involved[~(own | relatives)[aliased]][:, own | relatives].any()
    return bool(stands_in or involved[own[aliased]][:, relatives].any())


def likelihood_ratio_tests(data: LocalData, intercept: bool, loss: float, size: int) -> list[Test]:
    """Of each term, by refits. The whole model has that `loss`, and `size` parameters."""

    @cache
    def refit(columns: tuple[int, ...]) -> tuple[float, int]:
        if len(columns) == data.n_columns:
            return loss, size
        smaller = data.take_columns(np.array(columns, np.intp))
        fit = fit_data(smaller, ElasticNet(intercept), Settings(LEAST_TOL))
        solution, free = fit.overlap or fit.solution, smaller.layout.mask(intercept, True)
        if not solution.converged:
            warn("A refit did not converge, so its likelihood ratio is NaN", ConvergenceWarning)
        free = free if fit.aliased is None else free & ~fit.aliased
        count = int(free[data.family.identified].sum())
        return solution.loss if solution.converged else math.nan, count

    tests = []
    for own, relatives in hypotheses(data.encoding, data.n_columns):
        (with_it, more), (without, fewer) = (
            refit(tuple(np.flatnonzero(~out).tolist())) for out in (relatives, relatives | own)
        )
        gain = float(np.maximum(without - with_it, 0)) if more > fewer else math.nan
        tests.append((2 * gain, more - fewer))
    return tests


def test_columns(tests: list[Test], df_residual: int | None) -> dict[str, Floats]:
    """Those of a table. A survey's tests are F tests, as in R's regTermTest."""
    statistic, df = np.reshape(tests, (-1, 2)).T
    if df_residual is None:
        p_value = chdtrc(df, statistic)
    else:
        statistic = statistic / np.maximum(df, 1)
        p_value = fdtrc(df, df_residual, statistic) if df_residual > 0 else statistic * np.nan
    return {"statistic": statistic, "df": df.astype(np.int64), "p_value": p_value}
