"""One run of the Newton loop: its settings and its result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Indices
from .._native import core
from .._problem.data import Data
from .._problem.penalty import Penalty, slots_of

DEFAULT_TOL = 1e-9
DEFAULT_MAX_ITER = 1000
LEAST_TOL = 1e-15  # the objective's own rounding error


class Status(Enum):
    """What the reason for stopping, a `core.Verdict`, comes to."""

    CONVERGED = auto()
    DRIFTING = auto()
    OUT_OF_ITERATIONS = auto()
    STALLED = auto()


CONVERGED, DRIFTING, OUT_OF_ITERATIONS, STALLED = Status
ENDINGS = {int(r): (Status.__members__.get(r.name, CONVERGED), r) for r in core.Verdict}


@dataclass(slots=True)
class Settings:
    tol: float = DEFAULT_TOL
    max_iter: int = DEFAULT_MAX_ITER
    persist: bool = True  # follow drifting scores, rather than stop so that they can be diagnosed
    absolute_tol: float = 0.0  # a suboptimality that will do
    on_step: Callable[[float], object] | None = None


class Work(NamedTuple):
    """Counts that bound a fit's time without a clock."""

    passes: float = 0.0
    products: float = 0.0  # of the Hessian and a vector
    hessians: float = 0.0

    def plus(self, other: "Work", share: float = 1.0) -> "Work":
        """With that on a problem whose size is `share` of this one's."""
        return Work(*(own + share * more for own, more in zip(self, other, strict=True)))


@dataclass(slots=True)
class Solution:
    """`w` has a row for each score, intercept first."""

    w: Floats
    loss: float  # without penalties
    status: Status
    n_iter: int
    bound: float  # on the objective's excess over its minimum
    full_rank: bool  # proved so, that is
    reason: "core.Verdict"
    work: Work

    def widened(self, columns: Indices, n_columns: int) -> "Solution":
        """From a problem on `columns`, with zeros for the others."""
        w = np.zeros((len(self.w), n_columns + 1))
        w[:, slots_of(columns)] = self.w
        return replace(self, w=w)


def run(
    solver: "core.Solver",
    data: Data,
    settings: Settings,
    start: Floats | None,
    resume: bool = False,
) -> Solution:
    solver.on_step = settings.on_step
    try:
        w = solver.minimise(
            start, settings.tol, settings.max_iter, settings.persist, resume, settings.absolute_tol
        )
    except OverflowError:
        data.refuse_overflow()
    status, reason = ENDINGS[solver.verdict]
    summary = solver.n_iter, solver.bound, solver.full_rank
    return Solution(w, solver.loss, status, *summary, reason, Work._make(solver.work))


class WarmSolver:
    """Solves on the same data at one strength after another. The lasso keeps its curvature."""

    def __init__(self, data: Data, source: Data) -> None:
        self.data, self.source = data, source  # errors name the source's columns
        self.solver: core.Solver | None = None

    def solve(self, penalty: Penalty, settings: Settings, start: Floats) -> Solution:
        resume = self.solver is not None
        if self.solver is None:
            self.solver = penalty.solver(self.data.objective(penalty.intercept))
        else:
            self.solver.penalty.set_strengths(penalty.l2, penalty.l1)
        return run(self.solver, self.source, settings, start, resume)
