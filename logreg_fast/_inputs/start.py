"""The caller's first guess."""

from typing import Any

import numpy as np

from .._base.messages import refuse
from .._base.types import Floats
from .._problem.layout import Layout
from .arrays import as_real


def read_start(start: Any, layout: Layout, intercept: bool) -> Floats:
    """From the parameters that are fitted, as a matrix or flat."""
    w = layout.zeros()
    given, values = layout.fitted(w, intercept), as_real(start, "start")
    if values.shape not in (given.shape, (given.size,)):
        raise ValueError(f"start has shape {values.shape}, but the fit has {given.size} parameters")
    refuse(~np.isfinite(values.ravel()), values.ravel(), "start", "must be finite", "position")
    given[:] = values.reshape(given.shape)
    return w
