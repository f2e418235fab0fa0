"""The caller's first guess."""

from typing import Any

import numpy as np

from .._base.messages import refuse
from .._base.types import Floats
from .._problem.data import Data, at_centre
from .._problem.penalty import Penalty
from .._results.model import Model
from .arrays import as_real


def read_start(start: Any, data: Data, penalty: Penalty) -> Floats | None:
    """The caller's guess, unless it is worse than none."""
    w = np.zeros((data.n_scores, data.n_columns + 1))
    given = w[:, 0 if penalty.intercept else 1 :]
    if isinstance(start, Model):
        start = start._w[:, 0 if penalty.intercept else 1 :]
    values = as_real(start, "start")
    if values.shape not in (given.shape, (given.size,)):
        raise ValueError(f"start has shape {values.shape}, but the fit has {given.size} parameters")
    refuse(~np.isfinite(values.ravel()), values.ravel(), "start", "must be finite", "position")
    given[:] = values.reshape(given.shape)
    objective = data.objective(penalty.intercept)
    null = objective.null_model() * penalty.intercept
    guess, plain = (objective.loss_gradient(at_centre(v, objective.centre))[0] for v in (w, null))
    return w if guess <= plain else None
