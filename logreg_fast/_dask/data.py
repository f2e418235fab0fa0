"""Data whose parts are the partitions of Dask collections."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, TypeVar

import numpy as np

from .._checks import Floats
from .._data import Data, LocalData, refuse_too_large
from .._features import refuse_overflow
from .._native import core
from .._penalty import Penalty
from .._response import Response
from .._solve import Settings, solve
from .partitions import Combine, Partitions, align
from .sums import Sums
from .survey import Reader, Survey, conclude, merge_surveys, survey_partition

T = TypeVar("T")
Step = tuple[Callable[..., Any], tuple[Any, ...]]  # a function of a part, and its other arguments

LEAST_ROWS_PER_PARAMETER = 20  # in a partition whose own fit is worth starting from
MOST_ROWS_PER_PARAMETER = 1000  # that its own fit looks at


def read_dask(X: Any, y: Any, weights: Any, trials: Any, offset: Any, n_threads: int) -> "DaskData":
    """Check the data in one round. Dask fills the cores with tasks, so each has one thread."""
    partitions = align(X, y=y, weights=weights, trials=trials, offset=offset)
    survey = partitions.reduce(survey_partition, merge_surveys)
    if survey is None:
        raise ValueError("X has no rows")
    reader, summary = conclude(survey, weights is not None, trials is not None, n_threads or 1)
    refuse_too_large(0, len(survey.centre), summary.n_scores)
    return DaskData(partitions, survey, reader, summary, n_threads)


class DaskData(Data):
    """Each `total` is a round, which reads the partitions afresh. Nothing else is."""

    def __init__(
        self,
        partitions: Partitions,
        survey: Survey,
        reader: Reader,
        summary: Response,
        n_threads: int,
    ) -> None:
        self.partitions, self.survey, self.reader = partitions, survey, reader
        self.n_rows, self.n_columns, self.names = survey.n_rows, len(survey.centre), survey.names
        self.n_scores, self.classes, self.n_threads = summary.n_scores, summary.classes, n_threads
        self.null = LocalData(np.zeros((len(summary.y), 1)), summary).objective(False)
        self.steps: tuple[Step, ...] = ()

    def objective(self, centred: bool) -> "core.Objective":
        survey = self.survey
        centre = survey.centre if centred else np.zeros(self.n_columns)
        reach = np.maximum(survey.highest - centre, centre - survey.lowest)
        costs = dict(survey.row_costs, products=survey.row_costs["products"] * self.n_scores)
        return core.RemoteObjective(
            Sums(self, centre, reach),
            centre,
            self.null.null_model()[:, 0].copy(),
            self.n_rows,
            self.null.total_weight,
            costs,
        )

    def total(self, function: Callable[..., T], *args: Any, combine: Combine = np.add) -> T:
        work = partial(_work, self.reader, (*self.steps, (function, args)))
        result: T = self.partitions.reduce(work, partial(_by_item, combine))
        return result

    def mapped(self, function: Callable[..., LocalData], *args: Any) -> "DaskData":
        data = copy(self)
        data.steps = (*self.steps, (function, tuple(map(copy, args))))
        return data

    def first_guess(self, penalty: Penalty) -> Floats | None:
        """The mean of the partitions' own fits. Its one round saves several on tall data."""
        size = self.n_scores * (self.n_columns + 1)
        if self.n_rows < LEAST_ROWS_PER_PARAMETER * size * len(self.partitions.keys):
            return None
        fits = self.total(_own_fit, penalty, self.null.total_weight)
        return None if fits is None else fits[0] / fits[1]

    def refuse_overflow(self) -> NoReturn:
        self.total(_refuse_huge_values)
        refuse_overflow(np.empty((0, 0)), None)

    def log_constant(self) -> float:
        return self.survey.log_constant


def _work(reader: Reader, steps: tuple[Step, ...], X: Any, *companions: Any) -> Any:
    if X.shape[0] == 0:
        return None
    result: Any = reader(X, *companions)
    for function, args in steps:
        result = function(result, *args)
    return result


def _by_item(combine: Combine, a: Any, b: Any) -> Any:
    with np.errstate(invalid="ignore", over="ignore"):  # callers check that their sums are finite
        return tuple(map(combine, a, b)) if isinstance(a, tuple) else combine(a, b)


def _own_fit(part: LocalData, penalty: Penalty, total_weight: float) -> tuple[Floats, float] | None:
    """A sample's fit times its share of the weight, and that share; None if it has no optimum."""
    size = part.n_scores * (part.n_columns + 1)
    if part.n_rows < LEAST_ROWS_PER_PARAMETER * size:
        return None
    if part.n_rows > 2 * MOST_ROWS_PER_PARAMETER * size:
        rows = np.random.default_rng(0).integers(part.n_rows, size=MOST_ROWS_PER_PARAMETER * size)
        part = part.take_rows(np.sort(rows))
    class_weights = part.response.family().class_weights
    if not (class_weights > 0).all():
        return None
    share = float(class_weights.sum()) / total_weight
    l1 = None if penalty.l1 is None else penalty.l1 * share
    penalty = replace(penalty, l1=l1, l2=penalty.l2 * share)
    try:
        solution = solve(part, penalty, Settings(tol=1e-6, max_iter=50, persist=False))
    except ValueError:  # the whole fit will meet it too, and can say in which row
        return None
    return (solution.w * share, share) if solution.status == core.Status.CONVERGED else None


def _refuse_huge_values(part: LocalData) -> None:
    if part.n_columns and abs(part.X).max() > 1e30:
        part.refuse_overflow()
