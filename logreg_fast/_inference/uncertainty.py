"""Standard errors of functions of the parameters, by the delta method."""

from typing import NamedTuple

import numpy as np
from scipy.special import erfinv, ndtr, stdtr, stdtrit

from .._base.types import Floats, Mask
from .._estimating.information import changes_along
from .._problem.design import Design
from .columns import indicators_of, relations_of
from .optimum import Optimum


class Uncertainty(NamedTuple):
    """All that is needed, without the data. The first three are stacks of directions like `w`."""

    root: Floats  # of the covariance
    noise: Floats  # of a sandwich's rounding error
    unidentified: Floats  # generic ones that separation leaves open, of about a unit of log-odds
    relations: Floats  # combinations of the columns that were zero in every row
    tolerances: Floats  # of those
    indicators: Mask  # the columns of zeros and ones

    @property
    def directions(self) -> Floats:
        return np.concatenate([self.root, self.noise]) if len(self.noise) else self.root

    def std_errors(self, changes: Floats) -> Floats:
        """From the changes along `directions`; NaN for what is only rounding error."""
        errors, floors = norms(changes[: len(self.root)]), norms(changes[len(self.root) :])
        return np.where(errors < floors, np.nan, errors)

    def estimable(self, design: Design, n_threads: int) -> Mask:
        """The rows that keep to the relations which aliased columns."""
        kept = np.empty(design.n_rows, bool)
        for rows, misses in changes_along(design, self.relations, n_threads):
            kept[rows] = (np.abs(misses) <= self.tolerances[:, None]).all(axis=(1, 2))
        return kept


def uncertainty_of(optimum: Optimum, root: Floats, noise: Floats) -> Uncertainty:
    data, unidentified = optimum.data, root[:0]
    if optimum.separation is not None:
        generic = optimum.separation.null_space
        sizes = np.abs(data.layout.at_centre(generic, optimum.centre)) * data.scales()
        unidentified = generic / sizes.max(axis=(1, 2), keepdims=True)
    return Uncertainty(root, noise, unidentified, *relations_of(optimum), indicators_of(optimum))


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
