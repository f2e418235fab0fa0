"""The order in memory of a model's coefficients, which decides how soon it predicts for a row."""

from typing import Literal

from .._base.types import Array

# Speed. An X this wide is nearly always sparse, as words and hashes are. Each entry of a row then
# reads one page of memory if its column's coefficients lie together, or else one for each class.
WIDE = 2**15
MANY_PREDICTORS = 8  # they fill a cache line


def order_for(w: Array) -> Literal["C", "F"]:
    """As NumPy names it, for parameters that have a row for each linear predictor."""
    return "F" if w.shape[1] > WIDE and len(w) >= MANY_PREDICTORS else "C"
