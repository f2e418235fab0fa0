"""Data whose parts are the partitions of Dask collections."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from .._base.types import Array, Floats, Names
from .._native import core
from .._problem.data import Data, LocalData
from .._problem.penalty import Penalty
from .._problem.response import Response, Signs
from .._problem.work import Guess, Work
from .partitions import Combine, Partitions
from .start import LEAST_ROWS_PER_PARAMETER, mean_of_own_fits
from .sums import Sums

T = TypeVar("T")
Reader = Callable[..., LocalData]
Step = tuple[Callable[..., Any], tuple[Any, ...]]  # a function of a part, and its other arguments


@dataclass(slots=True)
class Survey:
    """Of one partition, or of several merged."""

    n_rows: int
    names: Names
    order: tuple[Any, ...] | None  # of the classes, if one is declared
    labels: Array  # with `label_weights`, a few rows that have y's classes and their weights
    label_weights: Floats
    has_offset: bool
    offset_sum: Any  # weighted
    log_constant: float
    signs: Signs
    lowest: Floats  # in each column
    highest: Floats
    heaviest: float  # the weight of the partition that gave the next two
    centre: Floats
    row_costs: core.RowCosts


class DaskData(Data):
    """Each call of `total` is one round, which reads the partitions afresh."""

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
        self.family, self.n_threads = summary.family, n_threads
        self.summary, self.has_offset = summary, survey.has_offset
        self.class_weights = summary.class_weights
        self.steps: tuple[Step, ...] = ()

    def objective(self, centred: bool) -> core.Objective:
        survey = self.survey
        centre = survey.centre if centred else np.zeros(self.n_columns)
        reach = np.maximum(survey.highest - centre, centre - survey.lowest)
        costs = survey.row_costs.copy()
        costs["gram"] = costs["exact_gram"]  # always in float64
        costs["products"] *= self.n_scores
        sums, summary = Sums(self, centre, reach), self.summary.compile()
        return core.RemoteObjective(sums, summary, centre, self.n_rows, costs)

    def total(self, function: Callable[..., T], *args: Any, combine: Combine = np.add) -> T:
        work = partial(_work, self.reader, (*self.steps, (function, args)))
        result: T = self.partitions.reduce(work, partial(_by_item, combine))
        return result

    def mapped(self, function: Callable[..., LocalData], *args: Any) -> DaskData:
        data = copy(self)
        data.steps = (*self.steps, (function, tuple(map(copy, args))))
        return data

    def first_guess(self, penalty: Penalty) -> Guess | None:
        size = self.n_scores * (self.n_columns + 1)
        if self.n_rows < LEAST_ROWS_PER_PARAMETER * size * len(self.partitions.inputs):
            return None
        w = mean_of_own_fits(self, penalty, self.class_weights)
        return None if w is None else Guess(w, Work())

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
        return tuple(map(combine, a, b, strict=True)) if isinstance(a, tuple) else combine(a, b)
