"""One run of the Newton loop: its settings and its result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from .._base.types import Floats, Indices
from .._native import core
from .._problem.data import Data
from .._problem.layout import Layout
from .._problem.penalty import Penalty
from .._problem.work import Work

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
    persist: bool = True  # follow a recession direction, rather than stop to have it diagnosed
    absolute_tol: float = 0.0  # a suboptimality that will do
    on_step: Callable[[float], object] | None = None


@dataclass(slots=True)
class Solution:
    """Where the loop stopped, and why."""

    w: Floats
    loss: float  # without penalties
    status: Status
    n_iter: int
    bound: float  # on the objective's excess over its minimum
    full_rank: bool  # proved so, that is
    reason: core.Verdict
    work: Work

    @property
    def converged(self) -> bool:
        return self.status is CONVERGED

    def widened(self, columns: Indices, n_columns: int) -> Solution:
        """From a problem on `columns`, with zeros for the others."""
        return replace(self, w=Layout(len(self.w), n_columns).widen(self.w, columns))


def run(
    solver: core.Solver,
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
