"""The penalties, behind what the rest of the package may ask of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._base.types import Floats, Indices, Mask
from .._native import core
from .layout import Layout

type PerColumn = float | Floats


@dataclass
class Penalty(ABC):
    """A ridge, bounds, and `l1` times a norm that makes slopes zero. A subclass gives the norm.

    `frozen` marks the parameters that stay where they start.
    """

    intercept: bool = True
    l2: PerColumn = 0.0
    l1: PerColumn | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    frozen: Mask | None = None
    n_own: int = 0  # of `frozen`'s layout

    @abstractmethod
    def compile(self, objective: core.Objective) -> core.Penalty:
        """For the parameters of that objective."""

    @abstractmethod
    def nonsmooth_value(self, slopes: Floats) -> float:
        """The part that `l1`, which must not be None, multiplies."""

    @abstractmethod
    def dual_norms(self, gradient: Floats) -> Floats:
        """By column, the least `l1` at which zero meets the KKT conditions; infinite for none.

        `gradient` is the loss's in the slopes, at a point where that column's are zero.
        """

    @property
    def smooth(self) -> bool:
        return self.l1 is None and self.lower is None

    @property
    def _l1(self) -> PerColumn:
        return 0.0 if self.l1 is None else self.l1

    @property
    def is_uniform_ridge(self) -> bool:
        """Whether it is the same in every direction, so that X's columns may be rotated."""
        return isinstance(self.l2, float) and self.l2 > 0 and self.smooth and self.frozen is None

    @property
    def is_uniform_lasso(self) -> bool:
        """Whether it is one strength times the sum of the slopes' sizes."""
        return False

    def solver(self, objective: core.Objective) -> core.Solver:
        return core.Solver(objective, self.compile(objective))

    def value(self, slopes: Floats) -> float:
        ridge = np.sum(self.l2 / 2 * slopes**2)
        return float(ridge if self.l1 is None else ridge + self.nonsmooth_value(slopes))

    def kkt_ratios(self, dual_norms: Floats) -> Floats:
        """Above 1 for a column that must leave zero. NaN for one with no `l1` and no gradient."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return dual_norms / self._l1

    def whole_groups(self, marked: Mask) -> Mask:
        """The marked columns, and all that can leave zero only together with one of them."""
        return marked

    def unpenalised(self, n_columns: int) -> Mask:
        return np.full(n_columns, (self.l2 == 0) & (True if self.l1 is None else self.l1 == 0))

    def covers_every_column(self) -> bool:
        """If so the optimum exists, and the fit needs no diagnosis."""
        if isinstance(self.l2, np.ndarray) or isinstance(self.l1, np.ndarray):
            return bool(np.all(self.l2 if self.l1 is None else self.l2 + self.l1))
        return bool(self.l2 or self.l1)

    def scaled(self, l1: float, l2: float) -> Self:
        """With its two terms multiplied by these."""
        l1_each = l1 * self.l1 if l1 and self.l1 is not None else None
        return replace(self, l1=l1_each, l2=l2 * self.l2 if l2 else 0.0)

    def at(self, strength: float, l1_ratio: float) -> Self:
        """A point of the path whose unit is this penalty."""
        return self.scaled(strength * l1_ratio, strength * (1 - l1_ratio))

    def freezing(self, frozen: Mask, layout: Layout) -> Self:
        frozen = frozen if self.frozen is None else frozen | self.frozen
        return replace(self, frozen=frozen, n_own=layout.n_own)

    def take_columns(self, columns: Indices) -> Self:
        taken: dict[str, Any] = {
            name: values[columns]
            for name in ("l2", "l1", "lower", "upper")
            if isinstance(values := getattr(self, name), np.ndarray)
        }
        if self.frozen is not None:
            taken["frozen"] = Layout.of(self.frozen, self.n_own).narrow(self.frozen, columns)
        return replace(self, **taken) if taken else self


class ElasticNet(Penalty):
    """sum(l1 * |slope| + l2 / 2 * slope**2), within bounds (Zou and Hastie, 2005)."""

    def compile(self, objective: core.Objective) -> core.Penalty:
        ridge = objective.layout, self.intercept, self.l2, self.frozen
        if self.l1 is None and self.lower is None:
            return core.Penalty(*ridge)
        return core.ElasticNet(*ridge, self.l1, self.lower, self.upper)

    def nonsmooth_value(self, slopes: Floats) -> float:
        return float(np.sum(np.abs(slopes) * self._l1))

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


@dataclass
class GroupLasso(Penalty):
    """The sum over groups of |l1 * slopes|, a Euclidean norm over all the group's columns and all
    linear predictors (Yuan and Lin, 2006; Meier and others, 2008), and a ridge. It has no bounds.
    """

    groups: Indices = field(kw_only=True)  # a number for each column

    def compile(self, objective: core.Objective) -> core.Penalty:
        ridge = objective.layout, self.intercept, self.l2, self.frozen
        if self.l1 is None:
            return core.Penalty(*ridge)
        return core.GroupLasso(*ridge, self.l1, self.groups)

    def nonsmooth_value(self, slopes: Floats) -> float:
        return float(self._norms(slopes * self._l1).sum())

    def dual_norms(self, gradient: Floats) -> Floats:
        penalised = np.greater(self._l1, 0)
        ratios = self._norms(gradient / np.where(penalised, self._l1, np.inf))
        return np.where(penalised, ratios[self.groups] * self._l1, np.abs(gradient).max(axis=0))

    def whole_groups(self, marked: Mask) -> Mask:
        return np.asarray(np.bincount(self.groups, marked)[self.groups] > 0)

    def take_columns(self, columns: Indices) -> Self:
        return replace(super().take_columns(columns), groups=self.groups[columns])

    def _norms(self, values: Floats) -> Floats:
        """By group."""
        return np.sqrt(np.bincount(self.groups, np.einsum("kj,kj->j", values, values)))
