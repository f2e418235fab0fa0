"""Penalties and bounds, checked and resolved to a number or one value for each column."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from ._checks import (
    Floats,
    Indices,
    Mask,
    as_floats,
    as_non_negative,
    column_label,
    flag,
    refuse,
    row_index,
)
from ._data import Data, LocalData, gram
from ._native import core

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


def read_penalty_shape(
    data: Data, intercept: bool, penalty_factor: Any, standardize: bool, bounds: Any
) -> PenaltyShape:
    shape = PenaltyShape(flag(intercept, "intercept"), 1.0, 1.0, None, None)
    if penalty_factor is not None:
        if data.names:
            _check_index(penalty_factor, "penalty_factor", data.names)
        factor = as_non_negative(penalty_factor, "penalty_factor", data.n_columns, "column")
        shape.l1_factor = shape.l2_factor = factor
    if flag(standardize, "standardize"):
        variances = column_variances(data)
        variances[variances == 0] = 1
        shape.l1_factor = shape.l1_factor * np.sqrt(variances)
        shape.l2_factor = shape.l2_factor * variances
    if bounds is not None:
        shape.lower, shape.upper = _read_bounds(bounds, data)
    return shape


def _check_index(values: Any, name: str, columns: tuple[str, ...]) -> None:
    """Refuse a pandas Series that is labelled by X's columns, unless it matches them in order."""
    if (index := row_index(values)) is None:
        return
    labels = tuple(map(str, index))
    if labels != columns and ({*labels} == {*columns} or {*index} & {*columns}):
        raise ValueError(
            f"{name} is matched to X's columns by position, but its index has their names in "
            "another order, or only some of them. Line it up with .reindex(X.columns)"
        )


def _read_bounds(bounds: Any, data: Data) -> tuple[Floats, Floats] | tuple[None, None]:
    if type(bounds) is list and _is_pair_for_each_column(bounds, data.n_columns):
        raise ValueError(
            "bounds is (lower, upper), not a list of pairs as in SciPy. For [(a, b), (c, d)] write "
            "bounds=([a, c], [b, d]), with -np.inf or np.inf where there is no limit"
        )
    try:
        lower, upper = bounds
    except (TypeError, ValueError):
        raise ValueError(f"bounds must be a pair, (lower, upper), but is {bounds!r}") from None
    lower = _read_side(lower, "the lower of bounds", -np.inf, data)
    upper = _read_side(upper, "the upper of bounds", np.inf, data)
    refuse(~(lower < np.inf), lower, "the lower of bounds", "must be a number or -inf", "column")
    refuse(~(upper > -np.inf), upper, "the upper of bounds", "must be a number or inf", "column")
    for j in np.flatnonzero(lower > upper)[:1].tolist():
        raise ValueError(
            f"bounds contradict each other at {column_label(data.names, j)}: "
            f"lower {lower[j]} is above upper {upper[j]}"
        )
    return (lower, upper) if np.isfinite(np.append(lower, upper)).any() else (None, None)


def _is_pair_for_each_column(bounds: list[Any], n_columns: int) -> bool:
    """Two pairs for two columns could be read either way. As tuples, they are SciPy's habit."""
    if len(bounds) == 2:
        return n_columns == 2 and all(isinstance(item, tuple) and len(item) == 2 for item in bounds)
    return any(isinstance(item, tuple | list) and len(item) == 2 for item in bounds)


def _read_side(side: Any, name: str, no_limit: float, data: Data) -> Floats:
    if data.names:
        _check_index(side, name, data.names)
    try:
        return as_floats(no_limit if side is None else side, name, (data.n_columns,), "column")
    except ValueError as error:
        remedy = f"Give {'-' * (no_limit < 0)}np.inf for a column with no limit"
        raise ValueError(f"{error}. {remedy}") from None


def slot_spreads(data: Data) -> Floats:
    """Each slot's typical size: 1 for the intercept, then each column's standard deviation."""
    variances = column_variances(data)
    spreads: Floats = np.sqrt(np.append(1, np.where(variances > 0, variances, 1)))
    return spreads


def column_variances(data: Data) -> Floats:
    """Weighted, and divided by the total weight, as in glmnet."""
    moments = data.total(_moments, data.objective(True).centre)
    if not np.isfinite(moments).all():
        data.refuse_overflow()
    means, squares = moments.reshape(2, -1)[:, 1:] / moments[0, 0]
    variances: Floats = np.maximum(squares - means**2, 0)
    return variances


def _moments(part: LocalData, centre: Floats) -> Floats:
    return gram(part.X, part.response.weights, centre, part.n_threads, core.Detail.MOMENTS)
