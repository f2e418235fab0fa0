"""The storage formats of X, one to a file."""

from typing import Any

import numpy as np

from .base import Design, Matrix
from .dense import Dense
from .sparse import Sparse

__all__ = ["Dense", "Design", "Matrix", "Sparse"]


def as_design(X: Matrix) -> Design:
    return Dense(X) if type(X) is np.ndarray else Sparse(X)


def design_of(X: Matrix) -> Any:
    return as_design(X).compile()
