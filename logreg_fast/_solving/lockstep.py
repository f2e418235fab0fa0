"""Many binary responses on one wide X, fitted a few at a time by the same passes."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from .._native import core
from .._problem.data import LocalData
from .._problem.penalty import Penalty
from .._problem.response import Response
from .newton import Settings

# These only decide speed.
LEAST_COLUMNS = 200  # with fewer, a Hessian costs only a few passes
LEAST_IN_STEP = 3  # fits


class Outcome(NamedTuple):
    """Unless it is `settled`, `w` is only a start."""

    number: int
    w: Floats
    loss: float
    n_iter: int
    settled: bool


def suits_lockstep(data: LocalData, penalty: Penalty, n_problems: int, n_threads: int) -> bool:
    is_ridge = penalty.smooth and penalty.covers_every_column() and data.family.n_predictors == 1
    return is_ridge and data.n_columns >= LEAST_COLUMNS and n_problems >= LEAST_IN_STEP * n_threads


class SharedDesign:
    """The work on X that serves every response. That of `data` is not used."""

    def __init__(self, data: LocalData, penalty: Penalty) -> None:
        self.merger = data.design.merge_singletons() if penalty.is_uniform_ridge else None
        design = self.merger.design if self.merger else data.design
        self.data, self.penalty = LocalData(design, data.response, None, 1), penalty
        centre = self.data.objective(penalty.intercept).centre
        means, squares = design.gram(None, centre, data.n_threads, diagonal=True) / data.n_rows
        with np.errstate(invalid="ignore", over="ignore"):  # a single fit names a bad value
            self.variances = np.maximum(squares - penalty.intercept * means**2, 0)

    def fit_each(
        self,
        responses: Iterable[tuple[int, Response]],
        settings: Settings,
        stop: Callable[[], bool],
    ) -> Iterator[Outcome]:
        """On the calling thread. It passes over a response that lacks a class, and over all the
        rest once most fits have been handed back."""
        objective = self.data.objective(self.penalty.intercept)
        limits = settings.tol, settings.max_iter
        fits = core.Lockstep(objective, self.penalty.compile(objective), self.variances, *limits)
        lead = 0  # of the fits that settled over those that did not
        for number, response in responses:
            if (family := response.compile()).class_weights.all():
                fits.add(number, family)
            while len(fits) == core.MOST_IN_STEP:
                if stop():
                    return
                for outcome in self._step(fits):
                    lead += 1 if outcome.settled else -1
                    yield outcome
            if lead <= -core.MOST_IN_STEP:
                break
        while len(fits) and not stop():
            yield from self._step(fits)

    def _step(self, fits: core.Lockstep) -> Iterator[Outcome]:
        for outcome in map(Outcome._make, fits.step()):
            if self.merger:
                w, layout = outcome.w, self.data.layout
                slopes = w.take(self.merger.targets + 1, axis=1) * self.merger.loadings
                outcome = outcome._replace(w=layout.join(layout.intercepts(w), slopes))
            yield outcome
