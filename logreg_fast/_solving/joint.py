"""A problem with absorbed effects, as one in X's columns and an indicator for each level."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base.types import Floats, Mask
from .._native import core
from .._problem.absorbed import Absorbed, Components
from .._problem.blocks import Blocks, compile_blocks, parts_of
from .._problem.data import Data, LocalData
from .._problem.penalty import GroupLasso, Penalty
from .continuation import Continuation
from .newton import Settings, Solution, run
from .presolve import solve

MAX_ELIMINATED = 2**28  # levels times columns, of which the elimination holds a few copies
NO_PENALTY = {"l2": 0.0, "l1": 0.0, "lower": -np.inf, "upper": np.inf}

# Speed
MOST_PENALISED = 300  # columns; with more, a Hessian at each step costs more than passes would
MOST_REFINED = 1000  # parameters
PRIOR_ROWS = 0.7  # of each outcome, that shrink a level's first guess


class Joint:
    """Its parameters are an intercept, the slopes and the effects.

    The intercept is redundant. It lets the columns be centred, and is added to the effects last.
    """

    def __init__(self, rows: Data) -> None:
        assert isinstance(rows, LocalData) and rows.absorbed is not None
        self.rows, self.absorbed = rows, rows.absorbed
        design = Blocks([*parts_of(rows.design), *rows.absorbed.indicators])
        response = replace(rows.response, absorbed=None)
        self.data = LocalData(design, response, None, rows.n_threads)
        self.elimination: core.Elimination | None = None  # as the last step left it

    @cached_property
    def objective(self) -> core.LocalObjective:
        return self.data.objective(True)

    @cached_property
    def components(self) -> Components:
        return Components(self.absorbed, self.rows.response.weights)

    @cached_property
    def _redundant(self) -> Mask:
        """Levels with no weight, references, and one for which the intercept stands."""
        totals = self.absorbed.sums(self.rows.response.weights)
        held = self.components.references | (totals == 0)
        held[totals[self.absorbed.spans[0]].argmax()] = True
        return np.asarray(held)

    def slopes(self, w: Floats) -> Floats:
        """A view, as is `effects`."""
        return self.data.layout.slopes(w)[0, : self.rows.n_columns]

    def effects(self, w: Floats) -> Floats:
        return self.data.layout.slopes(w)[0, self.rows.n_columns :]

    def join(self, slopes: Floats, effects: Floats, intercept: float = 0.0) -> Floats:
        return self.data.layout.join(intercept, np.append(slopes, effects)[None])

    def of_slopes(self, solution: Solution) -> Solution:
        """With only the parameters of X's columns."""
        return replace(solution, w=self.rows.layout.join(0.0, self.slopes(solution.w)[None]))

    def reported_effects(self, w: Floats) -> Floats:
        """With the intercept in the first factor's, and the others' relative to references."""
        effects = self.components.relative(self.effects(w))
        effects[self.absorbed.spans[0]] += self.data.layout.intercepts(w)
        return effects

    def first_guess(self, slopes: Floats | None = None) -> Floats | None:
        """Each level of the first factor at about its own log-odds."""
        if slopes is None and self.rows.has_offset:
            return None
        slopes = np.zeros(self.rows.n_columns) if slopes is None else slopes
        effects, first = np.zeros(self.absorbed.n_levels), self.absorbed.spans[0]
        others, events = self.absorbed.screened.tallies[first].T + PRIOR_ROWS
        effects[first] = np.log(events / others)
        return self.join(slopes, effects, -float(slopes @ self.objective.centre[: len(slopes)]))

    def solve(self, penalty: Penalty, settings: Settings, start: Floats | None) -> Solution:
        """`penalty` is on X's columns alone."""
        if not self.eliminates(penalty):
            if not np.isfinite(self.objective.loss_gradient(self.data.layout.zeros())[1]).all():
                self.rows.refuse_overflow()
            return solve(self.data, self._widened(penalty, True), settings, start)
        if self.elimination is None:
            self.elimination = eliminate(
                self.rows, self.absorbed, self.objective.centre[: self.rows.n_columns]
            )
            self.elimination.follow(self.objective)
        model, nonsmooth = core.ReducedModel(self.objective, self.rows.n_columns), None
        if not penalty.smooth:
            nonsmooth = replace(penalty, intercept=False, l2=0.0).compile(model)
        compiled = self._widened(penalty, False).compile(self.objective)
        solver = core.eliminating_solver(
            self.objective, compiled, self.elimination, model, nonsmooth
        )
        return run(solver, self.rows, settings, start)

    def refine(self, penalty: Penalty, settings: Settings, solution: Solution) -> Solution:
        """Go on with the whole Hessian, if it is small and the eliminated one may have lost a
        pivot. Such pivots can then be measured from the rows."""
        small = self.data.layout.size <= MOST_REFINED
        if solution.full_rank or not (small and self.eliminates(penalty)):
            return solution
        left = replace(settings, max_iter=settings.max_iter - solution.n_iter)
        refined = solve(self.data, self._widened(penalty, True), left, solution.w).after(solution)
        return refined if refined.converged else solution

    def follow(self, continuation: Continuation, strength: float, penalty: Penalty) -> Solution:
        """The next point of a path in the joint parameters."""
        if not self.eliminates(penalty):
            return continuation.solve(strength, self._widened(penalty, True))
        start = continuation.extrapolate(math.log(strength), penalty)
        settings = continuation.settings
        return self.refine(penalty, settings, self.solve(penalty, settings, start))

    def eliminates(self, penalty: Penalty) -> bool:
        """Otherwise the effects are ordinary columns, to coordinate descent or to L-BFGS."""
        n_columns = self.rows.n_columns
        unpenalised = penalty.smooth and not penalty.covers_every_column()
        most = core.MAX_FACTORED if unpenalised else MOST_PENALISED
        return n_columns <= most and n_columns * self.absorbed.n_levels <= MAX_ELIMINATED

    def _widened(self, penalty: Penalty, pinned: bool) -> Penalty:
        """With none on the effects. If `pinned`, redundant parameters stay where they start."""
        n_columns, n_levels = self.rows.n_columns, self.absorbed.n_levels
        wide: dict[str, Any] = {
            name: np.append(np.broadcast_to(own, n_columns), np.full(n_levels, neutral))
            for name, neutral in NO_PENALTY.items()
            if (own := getattr(penalty, name)) is not None and (name != "l2" or np.any(own))
        }
        if isinstance(penalty, GroupLasso):
            wide["groups"] = np.append(
                penalty.groups, penalty.groups.max() + 1 + np.arange(n_levels)
            )
        frozen = None
        if pinned or penalty.frozen is not None:
            frozen = self.data.layout.zeros(dtype=bool)
            if penalty.frozen is not None:
                self.slopes(frozen)[:] = self.rows.layout.slopes(penalty.frozen)[0]
            if pinned:
                self.effects(frozen)[:] = self._redundant
        return replace(penalty, **wide | {"l2": wide.get("l2", 0.0)}, intercept=True, frozen=frozen)


def eliminate(rows: LocalData, absorbed: Absorbed, centre: Floats | None) -> core.Elimination:
    design = compile_blocks(rows.design)
    return core.Elimination(design, centre, absorbed.compiled, rows.n_threads)
