"""Penalties and bounds, checked and resolved to a number or one value for each column."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from .._base.types import Floats, Indices, Mask
from .._native import core

PerColumn: TypeAlias = float | Floats


@dataclass(slots=True)
class Penalty:
    """`frozen` marks parameters, a row for each score, that stay where they start."""

    intercept: bool = True
    l2: PerColumn = 0.0
    l1: PerColumn | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    frozen: Mask | None = None

    @property
    def smooth(self) -> bool:
        return self.l1 is None and self.lower is None

    def solver(self, objective: "core.Objective") -> "core.Solver":
        """For that objective under this penalty."""
        compiled = core.Penalty(
            objective, self.intercept, self.l2, self.l1, self.lower, self.upper, self.frozen
        )
        return core.Solver(objective, compiled)

    def value(self, coef: Floats) -> float:
        l1 = 0 if self.l1 is None else self.l1
        return float(np.sum(self.l2 / 2 * coef**2 + l1 * abs(coef)))

    def unpenalised(self, n_columns: int) -> Mask:
        free = (self.l2 == 0) & (True if self.l1 is None else self.l1 == 0)
        return np.full(n_columns, free)

    def covers_every_column(self) -> bool:
        if isinstance(self.l2, np.ndarray) or isinstance(self.l1, np.ndarray):
            return not np.any((self.l2 == 0) & (True if self.l1 is None else self.l1 == 0))
        return bool(self.l2 or self.l1)

    def take_columns(self, columns: Indices) -> "Penalty":
        def take(values: Any) -> Any:
            return values[columns] if isinstance(values, np.ndarray) else values

        frozen = None if self.frozen is None else self.frozen.take(slots_of(columns), axis=1)
        l2, l1, lower, upper = map(take, (self.l2, self.l1, self.lower, self.upper))
        return Penalty(self.intercept, l2, l1, lower, upper, frozen)

    def freezing(self, frozen: Mask) -> "Penalty":
        return replace(self, frozen=frozen if self.frozen is None else frozen | self.frozen)


def slots_of(columns: Indices) -> Indices:
    """The places, in a row of parameters, of the intercept and of `columns`."""
    return np.concatenate(([0], columns + 1))


@dataclass(slots=True)
class PenaltyShape:
    """Everything about a penalty but its strengths."""

    intercept: bool
    l1_factor: PerColumn
    l2_factor: PerColumn
    lower: Floats | None
    upper: Floats | None

    def at(self, l1: float, l2: float) -> Penalty:
        l1_each = l1 * self.l1_factor if l1 else None
        l2_each = l2 * self.l2_factor if l2 else 0.0
        return Penalty(self.intercept, l2_each, l1_each, self.lower, self.upper)
