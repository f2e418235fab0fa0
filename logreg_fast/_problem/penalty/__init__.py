"""The penalties, one to a file."""

import numpy as np

from ..._base.types import Indices
from .base import Penalty, PerColumn
from .elastic_net import ElasticNet

__all__ = ["ElasticNet", "Penalty", "PerColumn"]


def slots_of(columns: Indices) -> Indices:
    return np.concatenate(([0], columns + 1))
