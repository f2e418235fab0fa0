"""Find the columns that are combinations of earlier ones."""

import numpy as np

from .._base.types import Mask
from .._problem.data import Data, LocalData, presence
from .._problem.family import Binomial
from .._problem.response import Response
from .null_space import find_null_space


def find_aliased(data: Data, columns: Mask, intercept: bool) -> Mask:
    """Mark, a row for each score, the slots of those `columns` that depend on earlier ones."""
    space = find_null_space(data.mapped(with_one_predictor), np.append(intercept, columns)[None])
    return np.tile(space.dependent, (data.n_scores, 1))


def with_one_predictor(part: LocalData) -> LocalData:
    y = np.zeros(part.n_rows, np.uint8)
    return part.with_response(Response(y, Binomial(np.arange(2)), presence(part)))
