"""The directions in which parameters can move without changing any row's probabilities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.messages import column_label
from .._base.types import Floats, Indices, Mask
from .._native import core
from .._problem.data import MANY_LEVELS, Data, LocalData
from .._problem.family import Binomial
from .._problem.layout import Layout
from .._problem.response import Response
from .factor import ROUNDING, Factor, evaluated, irls_weights
lazy from .large_factor import large_factor_in, null_vectors

UNDERFLOW = 1e-280  # a smaller sum of squares has terms that are lost, or would be in a pivot
SPARE_COLUMNS = 50  # beyond one for each row, in case some of the first are aliased


class Direction(NamedTuple):
    """Arrays are shaped like `w`, with their intercepts at `centre`."""

    w: Floats
    error: Floats  # a bound on each entry's
    centre: Floats

    def at_zero(self) -> Direction:
        """With its intercepts at zero, and any that are only rounding error dropped."""
        layout, centre = Layout.about(self.w, self.centre), self.centre
        w, error = layout.at_zero(self.w, centre), layout.at_centre(self.error, np.abs(centre))
        layout.intercepts(w)[layout.intercepts(np.abs(w) <= error)] = 0
        return Direction(w, error, np.zeros(len(centre)))


class NullSpace(NamedTuple):
    """It has a basis vector for each dependent parameter: 1 there, and 0 at the other such."""

    centre: Floats
    dependent: Mask
    tied: Indices  # flat places of the dependent parameters whose vectors have other entries
    kept: Indices  # and of those entries
    loadings: Floats  # tied by kept
    errors: Floats  # of the loadings

    def through(self, values: Floats) -> Direction:
        """The direction that agrees with `values` at the dependent parameters."""
        w, mixture = np.where(self.dependent, values, 0), values.take(self.tied)
        error = ROUNDING * np.abs(w)
        w.put(self.kept, mixture @ self.loadings)
        error.put(self.kept, np.abs(mixture) @ self.errors)
        return Direction(w, error, self.centre)

    def removed_from(self, w: Floats) -> Floats:
        """The point that gives the same probabilities, with zeros at the dependent parameters."""
        layout = Layout.about(w, self.centre)
        return w - layout.at_zero(self.through(layout.at_centre(w, self.centre)).w, self.centre)

    def products(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each flat row times each parameter's basis vector, if it has one; and error bounds."""
        products = rows * self.dependent.ravel()
        errors = ROUNDING * np.abs(products)
        products[:, self.tied] += rows[:, self.kept] @ self.loadings.T
        errors[:, self.tied] += np.abs(rows[:, self.kept]) @ self.errors.T
        return products * (np.abs(products) > errors), errors


def find_aliased(data: Data, columns: Mask, intercept: bool) -> Mask:
    """Mark the parameters of those `columns` that depend on the intercept and earlier ones."""
    layout = data.layout
    rows, free = data.mapped(with_one_predictor), layout.linear.join(intercept, columns)[None]
    rank = rows.objective(False).total_weight  # at most, since each row that counts weighs 1
    first = free & (np.cumsum(free) <= rank + SPARE_COLUMNS)
    kept = first & ~find_null_space(rows, first, ordered=True).dependent
    if kept.sum() < rank and (first != free).any():
        kept = free & ~find_null_space(rows, free, ordered=True).dependent
    aliased = layout.join(intercept and not kept[0, 0], layout.linear.slopes(free & ~kept), False)
    return np.broadcast_to(aliased, layout.shape).copy()


def with_one_predictor(part: LocalData) -> LocalData:
    """Whether columns are dependent turns only on which rows count."""
    y = np.zeros(part.n_rows, np.uint8)
    return part.with_response(Response(y, Binomial(np.arange(2)), part.response.presence))


def find_null_space(data: Data, free: Mask, ordered: bool = False) -> NullSpace:
    """Over the `free` parameters. Weights must be 0 or 1, and offsets 0 or rule a class out."""
    layout = Layout.of(free, free.shape[1] - 1 - data.n_columns)
    lowest, highest = (layout.slopes(ends[0]) for ends in ranges(data, _rows_in_doubt))
    centre = data.objective(bool(layout.intercepts(free).any())).centre
    is_far = (centre != 0) & (lowest <= highest) & ((lowest > 0) | (highest < 0))
    centre = np.where(is_far, np.clip(centre, lowest, highest), 0)
    large = data.n_columns > MANY_LEVELS and large_factor_in(data, free)
    if large and (found := null_vectors(large, centre)):
        dependent, tied, vectors, errors = found
        kept = np.flatnonzero(free & ~dependent)
        return NullSpace(centre, dependent, tied, kept, vectors[:, kept], errors[:, kept])
    varies = ((lowest < centre) | (highest > centre)) & layout.slopes(free).any(axis=0)
    hessian = data.total(_hessian, columns := np.flatnonzero(varies), centre)
    squares = layout.slopes(hessian.diagonal().reshape(len(free), -1))
    if not np.isfinite(squares).all():
        data.refuse_overflow()
    for j in columns[squares.max(axis=0) < UNDERFLOW].tolist():
        label = column_label(data.names, j)
        raise ValueError(f"X's {label} is so small that its squares underflow float64: rescale it")
    at = layout.origin(), centre, columns
    factor = Factor(data, at, hessian, layout.narrow(free, columns), ordered)
    places = layout.narrow(np.arange(free.size).reshape(free.shape), columns)[factor.used]
    kept, dependent = np.setdiff1d(np.arange(len(places)), factor.tied), free.copy()
    dependent.put(places[kept], False)
    loadings = factor.vectors[:, kept], factor.errors[:, kept]
    return NullSpace(centre, dependent, places[factor.tied], places[kept], *loadings)


def ranges(data: Data, groups: Callable[..., Mask]) -> tuple[Floats, Floats]:
    """The least and the greatest values of [1, X] in each group of rows: inf and -inf for none.

    `groups(part)` has a column for each group, and marks its rows.
    """
    negated_least, greatest = data.total(_extremes, groups, combine=np.maximum)
    return -negated_least, greatest


def _extremes(part: LocalData, groups: Callable[..., Mask]) -> tuple[Floats, Floats]:
    members = np.ascontiguousarray(groups(part), np.uint8)
    least, greatest = core.extremes_by_group(part.design.compile(), members)
    ones = np.where(members.any(axis=0), [[-1.0], [1.0]], -np.inf)
    return part.layout.join(ones[0], -least), part.layout.join(ones[1], greatest)


def _rows_in_doubt(part: LocalData) -> Mask:
    if not part.family.is_softmax:
        return (part.family.in_doubt(part.response.y) & (part.response.row_weights > 0))[:, None]
    return np.asarray(irls_weights(part, part.layout.zeros()).any(axis=1, keepdims=True))


def _hessian(part: LocalData, columns: Indices, centre: Floats) -> Floats:
    return evaluated(part, part.layout.origin(), centre, columns).hessian()
