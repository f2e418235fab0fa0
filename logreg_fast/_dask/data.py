"""Data whose parts are the partitions of Dask collections."""

from collections.abc import Callable
from copy import copy, replace
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Array, Floats, Names
from .._native import core
from .._problem.data import Combine, Data, LocalData
from .._problem.penalty import Penalty
from .._problem.response import Response, Signs
from .._problem.terms import Encoding
from .._solving.newton import Settings
from .._solving.presolve import solve
from .partitions import Partitions
from .sums import Sums

type Step = tuple[Callable[..., Any], tuple[Any, ...]]  # a function of a part, and its arguments

LEAST_ROWS_PER_PARAMETER = 20  # in a partition whose own fit is worth starting from
OWN_FIT = Settings(tol=1e-7, max_iter=50, follow_recession=False)


class Survey(NamedTuple):
    """Of one partition, or of several merged. The last four are the heaviest partition's."""

    n_rows: int
    labels: Array  # with `label_weights`, a few rows that have y's classes and their weights
    label_weights: Floats
    signs: Signs
    log_constant: float
    has_offset: bool
    offset_sum: Any  # weighted
    in_step: set[str]  # the arguments that have X's index
    extremes: Floats  # each column's least value, and its greatest
    names: Names
    weight: float
    centre: Floats
    row_costs: core.RowCosts


@dataclass
class DaskData(Data):
    """Each call of `total` is one round, which reads the partitions afresh."""

    partitions: Partitions
    read: Callable[..., LocalData]
    summary: Response  # a few rows whose null model is that of the whole
    has_weights: bool
    n_threads: int
    survey: Survey
    encoding: Encoding | None = None
    steps: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        survey, self.family = self.survey, self.summary.family
        self.n_rows, self.n_columns, self.names = survey.n_rows, len(survey.centre), survey.names
        self.has_offset = survey.has_offset
        self.layout = self.family.layout(self.n_columns)

    def objective(self, centred: bool) -> core.Objective:
        centre = self.survey.centre if centred else np.zeros(self.n_columns)
        sums = Sums(self, centre, np.abs(self.survey.extremes - centre).max(axis=0))
        costs = self.survey.row_costs.copy()
        costs["gram"] = costs["exact_gram"]  # always in float64
        costs["products"] *= self.family.n_predictors
        return core.RemoteObjective(sums, self.summary.compile(), centre, self.n_rows, costs)

    def total[T](self, function: Callable[..., T], *args: Any, combine: Combine = np.add) -> T:
        work = partial(_work, self.read, (*self.steps, (function, args)))
        result: T = self.partitions.reduce(work, partial(_by_item, combine))
        return result

    def mapped(self, function: Callable[..., LocalData], *args: Any) -> DaskData:
        return replace(self, steps=(*self.steps, (function, tuple(map(copy, args)))))

    def log_constant(self) -> float:
        return self.survey.log_constant

    def first_guess(self, penalty: Penalty) -> Floats | None:
        """The mean of the partitions' own fits. It takes a round, and on tall data saves several.

        Partitions that lack a class are left out. That biases only the intercepts, as in a
        case-control study (Prentice and Pyke, 1979).
        """
        class_weights, n_parts = self.summary.class_weights, len(self.partitions.lengths)
        tall = self.n_rows >= LEAST_ROWS_PER_PARAMETER * self.layout.size * n_parts
        if not (sums := tall and self.total(_own_fit, penalty, class_weights.sum())):
            return None
        weighted_sum, seen = sums
        w = weighted_sum * class_weights.sum() / seen.sum()
        if self.family.is_softmax and penalty.intercept:
            self.layout.intercepts(w)[:] -= self.family.from_classes(np.log(seen / class_weights))
        return w


def _work(read: Callable[..., LocalData], steps: tuple[Step, ...], X: Any, **rows: Any) -> Any:
    if X.shape[0] == 0:
        return None
    result = read(X, **rows)
    for function, args in steps:
        result = function(result, *args)
    return result


def _by_item(combine: Combine, a: Any, b: Any) -> Any:
    with np.errstate(invalid="ignore", over="ignore"):  # callers check that their sums are finite
        return tuple(map(combine, a, b, strict=True)) if isinstance(a, tuple) else combine(a, b)


def _own_fit(part: LocalData, penalty: Penalty, total: float) -> tuple[Floats, Floats] | None:
    """The fit times its share of the `total` weight, and the classes' weights; None if it fails."""
    class_weights = part.response.class_weights
    if part.n_rows < LEAST_ROWS_PER_PARAMETER * part.layout.size or not class_weights.all():
        return None
    share = float(class_weights.sum() / total)
    try:
        solution = solve(part, penalty.scaled(share, share), OWN_FIT)
    except ValueError:  # the whole fit will meet it too, and can say in which row
        return None
    return (solution.w * share, class_weights) if solution.converged else None
