"""An estimate, restated in the parameters that its data identify.

A covariance is held as a root: a stack of directions, each shaped like `w`, whose outer products
sum to it. The root is found about the columns' centre and then moved to zero. A variance is then a
sum of squares, and keeps its digits where a quadratic form in a timestamp would cancel.
"""

from dataclasses import dataclass
from typing import SupportsInt

import numpy as np

from .._base.messages import column_label
from .._base.types import Floats, Mask
from .._estimating.estimate import Estimate
from .._estimating.separation import Separation
from .._problem.data import Data, at_centre, slot_spreads

BLOCK = 2**23  # entries of the largest array that is formed for a block of rows or groups


@dataclass(slots=True)
class Problem:
    """Arrays have a row for each score, intercept first, and are relative to the first class."""

    data: Data
    overlap: Data  # without the separated rows, so its ordinary fit is the limit
    centre: Floats
    intercept: bool
    firth: bool
    w: Floats
    modelled: Mask  # neither aliased, nor of the first class, nor an absent intercept
    free: Mask  # a basis for what the overlap identifies
    separated: Mask
    separation: Separation | None

    @property
    def finite(self) -> Mask:
        return self.modelled & ~self.separated

    @property
    def scored(self) -> slice:
        """The rows with parameters of their own: of several classes, all but the first."""
        return slice(int(len(self.w) > 1), None)

    def estimates(self) -> Floats:
        """`w`, with infinities for the separated parameters and NaN for the aliased."""
        values = np.where(self.finite, self.w, np.nan)
        if self.separation is not None:
            running = self.separated & (self.separation.direction != 0)
            values[running] = np.copysign(np.inf, self.separation.direction[running])
        return values

    def directions(self, vectors: Floats) -> Floats:
        """Rows over the free parameters about the centre, as arrays like `w`."""
        directions = np.zeros((len(vectors), *self.w.shape))
        directions[:, self.free] = vectors
        return at_centre(directions, -self.centre)

    def label(self, slot: SupportsInt) -> str:
        return column_label(self.data.names, int(slot) - 1) if slot else "the intercept"

    def distances(self) -> Floats:
        """From zero to each column's centre, in standard deviations; 1 for the intercept."""
        distances: Floats = np.abs(np.append(1, self.centre)) / slot_spreads(self.data)
        return distances


def restate(data: Data, result: Estimate, intercept: bool, firth: bool) -> Problem:
    w, separation = result.solution.w, result.separation
    modelled = np.ones(w.shape, bool) if result.aliased is None else ~result.aliased
    modelled[:, 0] = intercept
    if len(w) > 1:
        modelled[0] = False
    overlap, free, separated = data, modelled, np.zeros(w.shape, bool)
    if separation is not None:
        overlap, free = separation.overlap(), modelled & ~separation.space.dependent
        separated = separation.null_space[0] != 0
    centre = data.objective(intercept).centre
    w = w - w[0] if len(w) > 1 else w.copy()
    return Problem(
        data, overlap, centre, intercept, firth, w, modelled, free, separated, separation
    )
