"""What an `Inference` keeps instead of rows, for standard errors by the delta method."""

from typing import NamedTuple

import numpy as np
from scipy.special import erfinv, ndtr, stdtr, stdtrit

from .._base.types import Floats, Mask
from .._estimating.information import changes_along
from .._estimating.null_space import find_null_space, with_one_predictor
from .._problem.data import LocalData
from .._problem.design import Design
from .._problem.family import Family
from .optimum import Optimum

# A new row keeps to a relation if it misses by less than the sum of these.
STORAGE = 1e-6  # of the aliased column's spread: enough for rows that were stored as float32
HARMLESS = 1e-3  # of the least spread of any term, if that is smaller
ROUNDING = 1e-14  # of the size of the terms
EXTRAPOLATION = 10  # times the most that a fitted row missed by


class Uncertainty(NamedTuple):
    """All that is needed, without the data. The first three are stacks of directions like `w`."""

    root: Floats  # of the covariance
    noise: Floats  # of a sandwich's rounding error
    unidentified: Floats  # generic ones that separation leaves open, of about a unit of log-odds
    relations: Floats  # combinations of the columns that were zero in every row
    tolerances: Floats  # of those
    indicators: Mask  # the columns of zeros and ones
    model_root: Floats | None  # of the inverse information; None if a pickle lacked it

    @property
    def directions(self) -> Floats:
        return np.concatenate([self.root, self.noise]) if len(self.noise) else self.root

    def reported(self, family: Family) -> Uncertainty:
        """With the covariance of the parameters as the family reports them."""
        if not family.name:
            return self
        return self._replace(root=family.reported(self.root), noise=family.reported(self.noise))

    def std_errors(self, changes: Floats) -> Floats:
        """From the changes along `directions`; NaN for what is only rounding error."""
        if not len(self.noise):
            return norms(changes)
        errors, floors = norms(changes[: len(self.root)]), norms(changes[len(self.root) :])
        return np.where(errors < floors, np.nan, errors)

    def estimable(self, design: Design, n_threads: int) -> Mask:
        """The rows that keep to the relations which aliased columns."""
        kept = np.empty(design.n_rows, bool)
        for rows, misses in changes_along(design, self.relations, n_threads):
            kept[rows] = (np.abs(misses) <= self.tolerances[:, None]).all(axis=(1, 2))
        return kept


def uncertainty_of(
    optimum: Optimum, root: Floats, noise: Floats, model_root: Floats
) -> Uncertainty:
    data, unidentified = optimum.data, root[:0]
    if optimum.separation is not None:
        generic = optimum.separation.null_space
        sizes = np.abs(data.layout.at_centre(generic, optimum.centre)) * data.scales()
        unidentified = generic / sizes.max(axis=(1, 2), keepdims=True)
    indicators = ~data.as_given().total(_counts_other_values, combine=np.logical_or)
    return Uncertainty(root, noise, unidentified, *_relations(optimum), indicators, model_root)


def _relations(optimum: Optimum) -> tuple[Floats, Floats]:
    """Each aliased column less the combination of others that it equalled, and its tolerance."""
    data, layout = optimum.data, optimum.data.layout.linear
    if data.layout.slopes(optimum.modelled)[-1].all():
        return layout.zeros(0), np.zeros(0)
    free = layout.mask(optimum.intercept, True)[:1]
    space = find_null_space(data.mapped(with_one_predictor), free, ordered=True)
    aliased = np.eye(space.dependent.size, dtype=bool)[space.dependent.ravel(), None]
    relations = layout.at_zero(np.array([space.through(1.0 * a).w for a in aliased]), space.centre)
    terms, spreads = np.abs(relations[:, 0]), np.sqrt(data.column_variances())
    least = (layout.slopes(terms) * spreads).min(1, initial=np.inf, where=layout.slopes(terms) > 0)
    tolerances = np.minimum(STORAGE * layout.slopes(aliased[:, 0]) @ spreads, HARMLESS * least)
    tolerances += ROUNDING * terms @ layout.join(1, np.abs(optimum.centre))
    seen = data.total(_largest_misses, relations, combine=np.maximum)
    return relations, tolerances + EXTRAPOLATION * seen


def _largest_misses(part: LocalData, relations: Floats) -> Floats:
    largest = np.zeros(len(relations))
    for _, misses in changes_along(_counted_rows(part), relations, part.n_threads):
        largest = np.maximum(largest, np.abs(misses).max(axis=(0, 2)))
    return largest


def _counts_other_values(part: LocalData) -> Mask:
    return has_other_values(_counted_rows(part))


def has_other_values(design: Design) -> Mask:
    """Than zeros and ones."""
    return design.columns_with(lambda values: (values != 0) & (values != 1))


def _counted_rows(part: LocalData) -> Design:
    weights = part.response.weights
    if weights is None or weights.all():
        return part.design
    return part.design.take_rows(np.flatnonzero(weights))


def norms(changes: Floats) -> Floats:
    """Along the first axis."""
    return np.asarray(np.sqrt(np.einsum("m...,m...->...", changes, changes)))


def critical_value(level: float, df: int | None) -> float:
    """In standard errors, the reach of an interval: from t on `df` degrees of freedom, or z."""
    return float(np.sqrt(2) * erfinv(level) if df is None else -stdtrit(df, (1 - level) / 2))


def wald(estimate: Floats, std_error: Floats, level: float, df: int | None) -> dict[str, Floats]:
    """The columns of a table."""
    reach = critical_value(level, df) * std_error
    with np.errstate(divide="ignore", invalid="ignore"):
        z = estimate / std_error
    return {
        "estimate": estimate,
        "std_error": std_error,
        "z": z,
        "p_value": 2 * (ndtr(-np.abs(z)) if df is None else stdtr(df, -np.abs(z))),
        "lower": estimate - reach,
        "upper": estimate + reach,
    }
