"""The elastic net (Zou and Hastie, 2005), of which ridge, the lasso and no penalty are cases."""

import numpy as np

from ..._base.types import Floats
from ..._native import core
from .base import Penalty


class ElasticNet(Penalty):
    """sum(l1 * |slope| + l2 / 2 * slope**2), within bounds."""

    __slots__ = ()

    def compile(self, objective: core.Objective) -> core.Penalty:
        ridge = objective.layout, self.intercept, self.l2, self.frozen
        if self.l1 is None and self.lower is None:
            return core.Penalty(*ridge)
        return core.ElasticNet(*ridge, self.l1, self.lower, self.upper)

    def norms(self, slopes: Floats) -> Floats:
        return np.asarray(np.abs(slopes).sum(axis=0))

    def dual_norms(self, gradient: Floats) -> Floats:
        if self.lower is None or self.upper is None:
            falls = np.abs(gradient)
        else:  # only the ways that the bounds leave open count
            falls = np.maximum(gradient * (self.lower < 0), -gradient * (self.upper > 0))
            falls[:, (self.lower > 0) | (self.upper < 0)] = np.inf
        return np.asarray(falls[0] if len(falls) == 1 else falls.max(axis=0))

    @property
    def is_uniform_lasso(self) -> bool:
        return isinstance(self.l1, float) and self.lower is None and not np.any(self.l2)
