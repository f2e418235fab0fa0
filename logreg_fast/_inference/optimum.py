"""An estimate, restated in the parameters that its data identify."""

import numpy as np

from .._base.types import Floats
from .._estimating.estimate import Estimate
from .._estimating.firth import Modes, search_modes
from .._estimating.information import Information, information
from .._estimating.null_space import find_aliased
from .._estimating.refits import Likelihood
from .._estimating.separation import LIMIT_MARGIN
from .._problem.data import Data


class Optimum:
    """Arrays are shaped like `w`, and are relative to the first class."""

    n_effects = 0  # that were absorbed, and are not redundant

    def __init__(self, data: Data, estimate: Estimate, intercept: bool, firth: bool) -> None:
        self.data, self.intercept, self.firth = data, intercept, firth
        self.solution, self.separation = estimate.solution, estimate.separation
        self.centre, rows = data.objective(intercept).centre, data.family.identified
        self.modelled = data.layout.zeros(dtype=bool)  # all that the table has, but the aliased
        self.modelled[rows] = data.layout.mask(intercept, True)[rows]
        if estimate.aliased is not None:
            self.modelled &= ~estimate.aliased
        self.overlap, self.free, self.separated = data, self.modelled, np.zeros_like(self.modelled)
        fit = estimate.overlap or self.solution
        self.w, self.converged = data.family.relative(fit.w), fit.converged
        if self.separation is not None:
            self.overlap = self.separation.overlap()  # its ordinary fit is the limit
            # Pairs whose probabilities are lost in rounding error identify nothing.
            self.separation = self.separation.nominating(self.w, 0.0, LIMIT_MARGIN)
            self.free = self.modelled & ~self.separation.space.dependent  # what that identifies
            self.separated = data.family.reported_move(self.separation.null_space[0]) != 0
        self.finite = self.modelled & ~self.separated

    @property
    def n_parameters(self) -> int:
        return int(self.modelled.sum()) + self.n_effects

    def estimates(self) -> Floats:
        """`w` as reported, with infinities for the separated parameters and NaN for the aliased."""
        values = np.where(self.finite, self.data.family.reported(self.w), np.nan)
        if self.separation is not None:
            direction = self.data.family.reported_move(self.separation.direction)
            running = self.separated & (direction != 0)
            values[running] = np.copysign(np.inf, direction[running])
        return values

    def spans_constant(self) -> bool:
        """Whether there is an intercept, or columns that stand in for one."""
        if self.data.family.name == "matched":
            return False
        columns = self.data.layout.slopes(self.modelled)[-1]
        return self.intercept or bool(find_aliased(self.data, columns, True).any())

    def search_modes(self) -> Modes:
        """Move to the most likely one, if there can be several."""
        if not (self.firth and self.converged):
            return Modes()
        self.w, modes = search_modes(Likelihood(self.data, self.free, firth=True), self.w)
        return modes

    def measure(self) -> Information:
        """The information H. It also corrects a converged estimate by -H^-1 gradient, which squares
        its error, so that the scores in a sandwich sum to zero.
        """
        known = information(self.overlap, self.w, self.free, self.centre)
        self.loss = known.loss  # under separation, its limit
        if self.converged and not self.firth:
            slopes = np.einsum("mkj,kj->m", known.root, known.gradient)
            step = known.at_zero(np.einsum("m,mkj->kj", -slopes, known.root))
            self.w = self.w + step
            self.loss -= float(slopes @ slopes) / 2
        if self.separation is None:
            self.solution.w, self.solution.loss = self.data.family.balanced(self.w), self.loss
        return known
