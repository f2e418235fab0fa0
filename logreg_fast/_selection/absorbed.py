"""Held-out rows under absorbed effects."""

import numpy as np

from .._base.types import Indices
from .._problem.absorbed import Absorbed
from .._problem.response import Response


def scored_rows(training: Absorbed, response: Response, rows: Indices, fold: int) -> Indices:
    """The held-out `rows` that have weight, and whose levels have finite effects in `training`.

    Any other would have no prediction, or the same one at every strength, perhaps at infinite loss.
    """
    lacking = training.take(rows).spread(1 * ~training.retained)
    if not len(scored := rows[(lacking == 0) & (response.row_weights[rows] > 0)]):
        raise ValueError(
            f"no held-out row of fold {fold} has a level whose absorbed effect its training rows "
            "estimate. The folds must split each level's rows, and not keep levels whole"
        )
    return np.asarray(scored)
