"""Coordinates in which one parameter can be held, and the others refitted accurately.

Centring does that for a slope. It would move the intercept, which is the score at zero; but columns
far from zero, such as years, are all nearly parallel to the column of ones. Taking a multiple of
the furthest from the ones and from the others parts them, and changes only its own coefficient.
"""

from dataclasses import dataclass

import numpy as np

from .._base.types import Floats, Mask
from .._inputs.features import read_features
from .._problem.data import Data, LocalData
from .problem import Problem

FAR = 100.0  # standard deviations from zero; nearer columns cost at most four digits


@dataclass(slots=True)
class Coordinates:
    """Their parameters are ``w @ inward``: any unused slots, then one for each of `w`'s."""

    data: Data
    centred: bool
    inward: Floats
    outward: Floats

    @property
    def unused(self) -> int:
        return len(self.outward) - len(self.inward)

    def mask(self, marked: Mask) -> Mask:
        return np.pad(marked, ((0, 0), (self.unused, 0)))


def unchanged(data: Data, centred: bool) -> Coordinates:
    same = np.eye(data.n_columns + 1)
    return Coordinates(data, centred, same, same)


def for_intercepts(problem: Problem, data: Data, free: Mask) -> Coordinates:
    distances = problem.distances()
    pivots = distances * free[problem.scored].all(axis=0)
    if pivots.max() < FAR or not isinstance(data, LocalData):
        return unchanged(data, centred=False)
    pivot, same = pivots.argmax(), np.eye(data.n_columns + 1)
    means = np.append(1, problem.centre * (distances[1:] > 1))  # sparse columns stay sparse
    shear = np.outer(same[pivot], means / means[pivot] - same[pivot])
    inward = np.pad((same + shear).T, ((0, 0), (1, 0)))
    outward = np.pad((same - shear).T, ((1, 0), (0, 0)))
    return Coordinates(_combine_columns(data, same - shear), False, inward, outward)


def _combine_columns(part: LocalData, recipe: Floats) -> LocalData:
    """A column of ones and X, times `recipe`."""
    from scipy import sparse

    ones = np.ones((part.n_rows, 1))
    if part.is_dense:
        X = np.hstack([ones, part.X]) @ recipe
    else:
        X = sparse.hstack([sparse.csr_array(ones), part.X]) @ sparse.csr_array(recipe)
    return LocalData(read_features(X)[0], part.response, None, part.n_threads)
