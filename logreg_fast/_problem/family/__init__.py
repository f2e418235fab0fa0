"""The models for y, one to a file."""

from ..._base.types import Array
from .base import LINEAR_PREDICTORS, LOG_PROBABILITIES, PROBABILITIES, Family
from .binomial import Binomial
from .multinomial import Multinomial

__all__ = [
    "LINEAR_PREDICTORS",
    "LOG_PROBABILITIES",
    "PROBABILITIES",
    "Binomial",
    "Family",
    "family_for",
]


def family_for(classes: Array) -> Family:
    """The one place that picks a family."""
    return Multinomial(classes) if len(classes) > 2 else Binomial(classes)
