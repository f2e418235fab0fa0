"""An estimate, restated in the parameters that its data identify."""

from dataclasses import dataclass

import numpy as np

from .._checks import Floats, Mask
from .._data import Data
from .._estimate import Estimate
from .._penalty import column_variances
from .._separation import Separation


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

    def estimates(self) -> Floats:
        """`w`, with infinities for the separated parameters and NaN for the aliased."""
        values = np.where(self.finite, self.w, np.nan)
        if self.separation is not None:
            running = self.separated & (self.separation.direction != 0)
            values[running] = np.copysign(np.inf, self.separation.direction[running])
        return values

    def spread(self) -> Floats:
        """The typical change in a score when each slot, taken at the centre, changes by 1."""
        variances = column_variances(self.data)
        return np.sqrt(np.append(1, np.where(variances > 0, variances, 1)))


def restate(data: Data, result: Estimate, intercept: bool, firth: bool) -> Problem:
    w, separation = result.solution.w, result.separation
    modelled = np.ones(w.shape, bool) if result.aliased is None else ~result.aliased
    modelled[:, 0] = intercept
    if len(w) > 1:
        modelled[0] = False
    overlap, free, separated = data, modelled, np.zeros(w.shape, bool)
    if separation is not None:
        overlap, free = separation.overlap(), modelled & ~separation.dependent
        separated = separation.null_space.any(axis=0)
    centre = data.objective(intercept).centre
    w = w - w[0] if len(w) > 1 else w.copy()
    return Problem(
        data, overlap, centre, intercept, firth, w, modelled, free, separated, separation
    )
