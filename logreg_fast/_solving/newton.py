"""One run of the Newton loop: its settings and its result."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from .._base.types import Floats
from .._native import core
from .._problem.data import Data
from .._problem.penalty import Penalty
from .._problem.work import Work

DEFAULT_TOL = 1e-9
DEFAULT_MAX_ITER = 1000
LEAST_TOL = 1e-15  # the objective's own rounding error

VERDICTS = tuple(core.Verdict)
DRIFTING, OUT_OF_ITERATIONS, STALLED = VERDICTS[core.Verdict.DRIFTING : core.Verdict.NOT_FINITE]


@dataclass(slots=True)
class Settings:
    tol: float = DEFAULT_TOL
    max_iter: int = DEFAULT_MAX_ITER
    follow_recession: bool = True  # rather than stop to have it diagnosed
    absolute_tol: float = 0.0  # a suboptimality that will do
    on_step: Callable[[float], object] | None = None


@dataclass(slots=True)
class Solution:
    """Where the loop stopped, and why."""

    w: Floats
    loss: float  # without penalties
    reason: core.Verdict
    n_iter: int
    work: Work
    bound: float  # on the objective's excess over its minimum
    full_rank: bool  # proved so, that is
    settled: bool  # at a minimum, with nothing to diagnose

    @property
    def converged(self) -> bool:
        return self.reason < DRIFTING

    def after(self, earlier: Solution | None) -> Solution:
        """With the steps and the work of a run that led up to it."""
        if earlier is None:
            return self
        return replace(self, n_iter=earlier.n_iter + self.n_iter, work=earlier.work.plus(self.work))


def run(
    solver: core.Solver, data: Data, settings: Settings, start: Floats | None, resume: bool = False
) -> Solution:
    """`data` is where a bad value is looked for, so that a message names the caller's column."""
    solver.on_step, tol, max_iter = settings.on_step, settings.tol, settings.max_iter
    try:
        w = solver.minimise(
            start, tol, max_iter, settings.follow_recession, resume, settings.absolute_tol
        )
    except OverflowError:
        data.refuse_overflow()
    reason, n_iter, work = VERDICTS[solver.verdict], solver.n_iter, tuple.__new__(Work, solver.work)
    return Solution(
        w, solver.loss, reason, n_iter, work, solver.bound, solver.full_rank, solver.settled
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
