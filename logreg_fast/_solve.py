"""One run of the Newton loop: its settings and its result."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ._checks import Floats, Indices, non_negative, whole_number
from ._data import Data
from ._native import core
from ._penalty import Penalty, slots_of

DEFAULT_TOL = 1e-9
DEFAULT_MAX_ITER = 1000
LEAST_TOL = 1e-15  # the objective's own rounding error
STATUSES = tuple(core.Status)


@dataclass(slots=True)
class Settings:
    tol: float = DEFAULT_TOL
    max_iter: int = DEFAULT_MAX_ITER
    persist: bool = True  # follow drifting scores, rather than stop so that they can be diagnosed
    slack: float = 0.0  # an absolute excess that will do
    on_step: Callable[[float], object] | None = None


def read_settings(tol: float, max_iter: int) -> Settings:
    tol = max(non_negative(tol, "tol"), LEAST_TOL)
    return Settings(tol, min(whole_number(max_iter, "max_iter", 0), 2**31))


@dataclass(slots=True)
class Solution:
    """`w` has a row for each score, intercept first."""

    w: Floats
    loss: float  # without penalties
    status: "core.Status"
    n_iter: int
    bound: float  # on the objective's excess over its minimum
    full_rank: bool  # proved so, that is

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
            start, settings.tol, settings.max_iter, settings.persist, resume, settings.slack
        )
    except OverflowError:
        data.refuse_overflow()
    return Solution(
        w, solver.loss, STATUSES[solver.status], solver.n_iter, solver.bound, solver.full_rank
    )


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
