"""The strengths of a path."""

from typing import Any

import numpy as np

from .._problem.data import Data
from .._problem.penalty import Penalty
from .._selection.grid import MAX_ENTRIES, default_grid
from .._solving.continuation import Grid
from .arrays import as_non_negative, as_real
from .options import non_negative, whole_number


def read_grid(
    data: Data,
    unit: Penalty,
    l1_ratio: float,
    strengths: Any,
    n_strengths: int,
    min_ratio: float | None,
) -> Grid:
    if (l1_ratio := non_negative(l1_ratio, "l1_ratio")) > 1:
        raise ValueError(f"l1_ratio must be in [0, 1], but is {l1_ratio}")
    if strengths is not None:
        strengths = np.atleast_1d(as_real(strengths, "strengths"))
        if strengths.ndim != 1 or not len(strengths):
            raise ValueError(f"strengths must be a vector, but has shape {strengths.shape}")
    count = whole_number(n_strengths, "n_strengths", 1) if strengths is None else len(strengths)
    if count * data.layout.size > MAX_ENTRIES:
        raise ValueError(f"{count:,} strengths make more than {MAX_ENTRIES:,} coefficients")
    if strengths is not None:
        return Grid(as_non_negative(strengths, "strengths", count, "position").copy(), l1_ratio)
    if min_ratio is not None and not 0 < (min_ratio := non_negative(min_ratio, "min_ratio")) <= 1:
        raise ValueError(f"min_ratio must be in (0, 1], but is {min_ratio}")
    return default_grid(data, unit, l1_ratio, count, min_ratio)
