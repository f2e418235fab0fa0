"""Penalty factors and bounds, resolved to a value for each column; and a path's strengths."""

from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

import numpy as np

from .._base.libraries import row_index
from .._base.messages import column_label, described, refuse
from .._base.types import Array, Floats, Indices, Names
from .._problem.data import Data
from .._problem.penalty import ElasticNet, GroupLasso, Penalty, PerColumn
from .arrays import as_floats, as_non_negative, as_real
from .labels import as_labels, factorise
from .options import flag, non_negative, whole_number
lazy from .._selection.grid import MAX_ENTRIES, default_grid
lazy from .._solving.continuation import Grid


def read_penalty(
    data: Data,
    intercept: bool,
    penalty_factor: Any = None,
    standardize: bool = False,
    bounds: Any = None,
    l1: float = 1.0,
    l2: float = 1.0,
    l1_groups: Any = None,
) -> Penalty:
    """The one place that picks a penalty. With the default strengths, it is a path's unit."""
    intercept = flag(intercept, "intercept")
    l1_factor: PerColumn = 1.0
    l2_factor: PerColumn = 1.0
    if penalty_factor is not None:
        l1_factor = l2_factor = _by_column(penalty_factor, "penalty_factor", data, as_non_negative)
    if flag(standardize, "standardize"):
        deviations = data.layout.slopes(data.scales())
        l1_factor, l2_factor = l1_factor * deviations, l2_factor * deviations**2
    lower, upper = (None, None) if bounds is None else _read_bounds(bounds, data)
    ridge, lasso = l2 * l2_factor if l2 else 0.0, l1 * l1_factor if l1 else None
    if l1_groups is None:
        return ElasticNet(intercept, ridge, lasso, lower, upper)
    if lower is not None:
        raise ValueError("l1_groups cannot be combined with bounds")
    groups = _read_groups(l1_groups, data)
    if lasso is not None:
        lasso = lasso * np.sqrt(np.bincount(groups))[groups]
    return GroupLasso(intercept, ridge, lasso, groups=groups)


def _read_groups(labels: Any, data: Data) -> Indices:
    """Each column's group, as a number."""

    def read(values: Any, name: str, size: int, unit: str) -> Indices:
        wanted = f'"terms", or a label for each of the {size} {unit}s'
        if isinstance(values, str) and values == "terms":
            return np.arange(size)
        if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
            raise TypeError(f"{name} must be {wanted}, but is {described(values)}")
        listed = isinstance(values, list | tuple)
        labels = np.fromiter(values, object) if listed else as_labels(values, name)
        if labels.shape != (size,):
            raise ValueError(f"{name} must be {wanted}, but has shape {labels.shape}")
        try:
            return factorise(labels, name)[1]
        except (TypeError, ValueError) as error:
            raise type(error)(str(error).replace(" row", f" {unit}", 1)) from None

    return _by_column(labels, "l1_groups", data, read)


def _by_column(values: Any, name: str, data: Data, read: Callable[..., Array]) -> Array:
    """From a value for each column of X or term of a formula, which a factor's levels share."""
    if not (encoding := data.encoding):
        _check_index(values, name, data.names)
        return read(values, name, data.n_columns, "column")
    _check_index(values, name, tuple(encoding.positions))
    unit = "term" if encoding.formula else "column"
    return np.repeat(read(values, name, len(encoding.terms), unit), encoding.widths)


def _check_index(values: Any, name: str, columns: Names) -> None:
    """Refuse a pandas Series that is labelled by X's columns, unless it matches them in order."""
    if not columns or (index := row_index(values)) is None:
        return
    labels = tuple(map(str, index))
    if labels != columns and ({*labels} == {*columns} or {*index} & {*columns}):
        raise ValueError(
            f"{name} is matched to X's columns by position, but its index has their names in "
            "another order, or only some of them. Line it up with .reindex(X.columns)"
        )


def _read_bounds(bounds: Any, data: Data) -> tuple[Floats, Floats] | tuple[None, None]:
    n_columns = len(data.encoding.terms) if data.encoding else data.n_columns
    if type(bounds) is list and _is_pair_for_each_column(bounds, n_columns):
        raise ValueError(
            "bounds is (lower, upper), not a list of pairs as in SciPy. For [(a, b), (c, d)] write "
            "bounds=([a, c], [b, d]), with -np.inf or np.inf where there is no limit"
        )
    try:
        lower, upper = bounds
    except TypeError, ValueError:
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
    def read(values: Any, name: str, size: int, unit: str) -> Floats:
        try:
            return as_floats(values, name, (size,), unit)
        except ValueError as error:
            remedy = f"Give {'-' * (no_limit < 0)}np.inf for a {unit} with no limit"
            raise ValueError(f"{error}. {remedy}") from None

    return _by_column(no_limit if side is None else side, name, data, read)


def read_grid(
    data: Data,
    unit: Penalty,
    l1_ratio: float,
    strengths: Any,
    n_strengths: int,
    min_ratio: float | None,
) -> Grid:
    if (l1_ratio := non_negative(l1_ratio, "l1_ratio")) > 1:
        raise ValueError(f"l1_ratio must be in [0, 1], but is {l1_ratio}")
    if strengths is not None:
        strengths = np.atleast_1d(as_real(strengths, "strengths"))
        if strengths.ndim != 1 or not len(strengths):
            raise ValueError(f"strengths must be a vector, but has shape {strengths.shape}")
    count = whole_number(n_strengths, "n_strengths", 1) if strengths is None else len(strengths)
    if count * data.layout.size > MAX_ENTRIES:
        raise ValueError(f"{count:,} strengths make more than {MAX_ENTRIES:,} coefficients")
    if strengths is not None:
        return Grid(as_non_negative(strengths, "strengths", count, "position").copy(), l1_ratio)
    if min_ratio is not None and not 0 < (min_ratio := non_negative(min_ratio, "min_ratio")) <= 1:
        raise ValueError(f"min_ratio must be in (0, 1], but is {min_ratio}")
    return default_grid(data, unit, l1_ratio, count, min_ratio)
