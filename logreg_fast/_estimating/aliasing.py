"""Find the columns that are combinations of earlier ones."""

import numpy as np

from .._base.types import Mask
from .._problem.data import Data, LocalData
from .._problem.family import Binomial
from .._problem.response import Response
from .null_space import find_null_space

SPARE_COLUMNS = 50  # beyond one for each row, in case some of the first are aliased


def find_aliased(data: Data, columns: Mask, intercept: bool) -> Mask:
    """Mark the parameters of those `columns` that depend on the intercept and earlier ones."""
    rows, free = data.mapped(with_one_predictor), data.layout.join(intercept, columns)[None]
    rank = rows.objective(False).total_weight  # at most, since each row that counts weighs 1
    first = free & (np.cumsum(free) <= rank + SPARE_COLUMNS)
    kept = first & ~find_null_space(rows, first).dependent
    if kept.sum() < rank and (first != free).any():
        kept = free & ~find_null_space(rows, free).dependent
    return np.broadcast_to(free & ~kept, data.layout.shape).copy()


def with_one_predictor(part: LocalData) -> LocalData:
    """Whether columns are dependent turns only on which rows count."""
    y = np.zeros(part.n_rows, np.uint8)
    return part.with_response(Response(y, Binomial(np.arange(2)), part.response.presence))
