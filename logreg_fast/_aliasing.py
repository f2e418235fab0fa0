"""Find the columns that are combinations of earlier ones."""

import numpy as np

from ._checks import Floats, Mask
from ._data import Data, LocalData
from ._null_space import find_null_space
from ._response import Response


def find_aliased(data: Data, columns: Mask, intercept: bool) -> Mask:
    """Mark, a row for each score, the slots of those `columns` that depend on earlier ones."""
    space = find_null_space(data.mapped(_with_one_score), np.append(intercept, columns)[None])
    return np.tile(space.dependent, (data.n_scores, 1))


def presence(part: LocalData) -> Floats | None:
    """Weights of 1 and 0: whether columns are dependent turns only on which rows count."""
    weights = part.response.weights
    return None if weights is None else (weights > 0).astype(np.float64)


def _with_one_score(part: LocalData) -> LocalData:
    y = np.zeros(part.n_rows, np.uint8)
    return part.with_response(Response(y, np.arange(2), presence(part)))
