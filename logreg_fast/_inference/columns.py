"""What an `Inference` must remember of X's columns, since it keeps no rows."""

import numpy as np

from .._base.types import Floats, Mask
from .._estimating.information import changes_along
from .._estimating.null_space import find_aliased, find_null_space, with_one_predictor
from .._problem.data import LocalData
from .._problem.design import Design
from .optimum import Optimum

# A new row keeps to a relation if it misses by less than the sum of these.
STORAGE = 1e-6  # of the aliased column's spread: enough for rows that were stored as float32
HARMLESS = 1e-3  # of the least spread of any term, if that is smaller
ROUNDING = 1e-14  # of the size of the terms
EXTRAPOLATION = 10  # times the most that a fitted row missed by


def relations_of(optimum: Optimum) -> tuple[Floats, Floats]:
    """Each aliased column less the combination of others that it equalled, and its tolerance."""
    data, layout = optimum.data, optimum.data.layout
    if layout.slopes(optimum.modelled)[-1].all():
        return layout.zeros(0), np.zeros(0)
    space = find_null_space(
        data.mapped(with_one_predictor), layout.mask(optimum.intercept, True)[:1], True
    )
    aliased = np.eye(space.dependent.size, dtype=bool)[space.dependent.ravel(), None]
    relations = layout.at_zero(np.array([space.through(1.0 * a).w for a in aliased]), space.centre)
    terms, spreads = np.abs(relations[:, 0]), np.sqrt(data.column_variances())
    least = (layout.slopes(terms) * spreads).min(1, initial=np.inf, where=layout.slopes(terms) > 0)
    tolerances = np.minimum(STORAGE * layout.slopes(aliased[:, 0]) @ spreads, HARMLESS * least)
    tolerances += ROUNDING * terms @ layout.join(1, np.abs(optimum.centre))
    seen = data.total(_largest_misses, relations, combine=np.maximum)
    return relations, tolerances + EXTRAPOLATION * seen


def spans_constant(optimum: Optimum) -> bool:
    """Whether there is an intercept, or columns that stand in for one."""
    columns = optimum.data.layout.slopes(optimum.modelled)[-1]
    return optimum.intercept or bool(find_aliased(optimum.data, columns, True).any())


def indicators_of(optimum: Optimum) -> Mask:
    """The columns that hold only zeros and ones."""
    return ~optimum.data.total(_measurements, combine=np.logical_or)


def _largest_misses(part: LocalData, relations: Floats) -> Floats:
    largest = np.zeros(len(relations))
    for _, misses in changes_along(_counted_rows(part), relations, part.n_threads):
        largest = np.maximum(largest, np.abs(misses).max(axis=(0, 2)))
    return largest


def _measurements(part: LocalData) -> Mask:
    return _counted_rows(part).columns_with(lambda values: (values != 0) & (values != 1))


def _counted_rows(part: LocalData) -> Design:
    weights = part.response.weights
    if weights is None or weights.all():
        return part.design
    return part.design.take_rows(np.flatnonzero(weights))
