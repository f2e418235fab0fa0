"""An ordinary factor with many levels and no penalty, eliminated as if it were absorbed.

The intercept is the effect of the rows that no column marks, and a coefficient is a level's effect
less that one.
"""

from dataclasses import replace

import numpy as np

from .._base.types import Floats, Indices, Mask
from .._problem.absorbed import Absorbed, Labelled
from .._problem.blocks import Factor, parts_of
from .._problem.data import MANY_LEVELS, Data, LocalData
from .._problem.family import Binomial
from .._problem.penalty import Penalty
from .joint import MAX_ELIMINATED, Joint
from .newton import Settings, Solution

RULING_OUT = 1e50  # a row with a larger offset is certain, whatever the parameters


class LargeFactor:
    """Its `levels` are columns of the data. `rows` has the `others`, and absorbs it.

    The reference is the last absorbed level.
    """

    def __init__(
        self, data: LocalData, factor: Factor, levels: Indices, others: Indices, intercept: bool
    ) -> None:
        self.data, self.levels, self.others, self.intercept = data, levels, others, intercept
        places, response = factor.places, data.response
        codes = np.where(places < 0, len(levels), places).astype(np.int32)
        self.absorbed = Absorbed((Labelled("", np.arange(len(levels) + 1), codes),))
        self.counted = response.row_weights > 0
        if response.offset is not None:
            self.counted &= np.abs(response.offset) < RULING_OUT
        self.present: Mask = self.absorbed.sums(self.counted.astype(float)) > 0

    @staticmethod
    def among(data: Data, columns: Mask, eligible: Mask, intercept: bool) -> LargeFactor | None:
        """The factor with the most `eligible` of those `columns`, if to eliminate it would pay."""
        if type(data.family) is not Binomial or not isinstance(data, LocalData):
            return None
        parts, best = parts_of(data.design), None
        for part, end in zip(parts, np.cumsum([part.n_columns for part in parts]), strict=True):
            own = np.flatnonzero(columns[end - part.n_columns : end])
            levels = own + end - part.n_columns
            is_larger = len(own) > (len(best[2]) if best else MANY_LEVELS)
            if isinstance(part, Factor) and is_larger and eligible[levels].all():
                best = part, own, levels
        if best is None:
            return None
        part, own, levels = best
        others = np.setdiff1d(np.flatnonzero(columns), levels)
        if len(others) > len(levels) or len(others) * len(levels) > MAX_ELIMINATED:
            return None
        factor = part if len(own) == part.n_columns else part.take_columns(own, data.n_threads)
        assert isinstance(factor, Factor)
        found = LargeFactor(data, factor, levels, others, intercept)
        return found if intercept or not found.present[-1] else None

    @staticmethod
    def under(data: Data, penalty: Penalty) -> LargeFactor | None:
        """One whose coefficients that penalty leaves alone."""
        free, intercept = penalty.unpenalised(data.n_columns), penalty.intercept
        if penalty.lower is not None and penalty.upper is not None:
            free &= np.isinf(penalty.lower) & np.isinf(penalty.upper)
        if penalty.frozen is not None:
            free &= ~data.layout.slopes(penalty.frozen)[0]
            if intercept and data.layout.intercepts(penalty.frozen).any():
                return None
        return LargeFactor.among(data, np.ones(data.n_columns, bool), free, intercept)

    @property
    def rows(self) -> LocalData:
        response = self.data.response
        absorbed = self.absorbed.screen(response.y, response.weights)[0]
        design = self.data.take_columns(self.others).design
        names = self.data.names and tuple(self.data.names[j] for j in self.others)
        return LocalData(design, replace(response, absorbed=absorbed), names, self.data.n_threads)

    @property
    def has_full_rank(self) -> bool:
        """Whether its own parameters, and any intercept, are independent."""
        return bool(self.present[:-1].all() and self.present[-1] == self.intercept)

    def parameters(self, slopes: Floats, effects: Floats) -> Floats:
        """Those of the data, from stacks of the other columns' slopes and the absorbed effects."""
        layout, reference = self.data.layout, effects[..., -1:] * self.intercept
        w = layout.zeros(*slopes.shape[:-1])
        layout.intercepts(w)[:] = reference
        layout.slopes(w)[..., 0, self.others] = slopes
        layout.slopes(w)[..., 0, self.levels] = effects[..., :-1] - reference
        return w

    def solve(self, penalty: Penalty, settings: Settings, start: Floats | None) -> Solution | None:
        """None if the other columns are too many for that."""
        joint, penalty = Joint(self.rows), penalty.take_columns(self.others)
        if not joint.eliminates(penalty):
            return None
        if start is None:
            start = joint.first_guess()
        else:
            slopes, (intercept,) = (
                self.data.layout.slopes(start)[0],
                self.data.layout.intercepts(start),
            )
            start = joint.join(slopes[self.others], np.append(slopes[self.levels], 0), intercept)
        try:
            solution = joint.solve(penalty, settings, start)
        except ValueError:  # which has numbered only the other columns
            self.data.refuse_overflow()
        w = self.parameters(joint.slopes(solution.w), joint.reported_effects(solution.w))
        full_rank = solution.full_rank and self.has_full_rank
        return replace(solution, w=w, full_rank=full_rank, settled=full_rank and solution.converged)
