"""Dask frames with factors, and formulas: a round in which the partitions agree on an encoding."""

from functools import partial
from typing import Any, NamedTuple

lazy import pandas as pd

from ..._base.libraries import is_dask_frame
from ..._base.types import Names
from ..._problem.design import Design
from ..._problem.terms import Encoding
from ..features import read_features
from .alignment import align
lazy from ..table.census import Census, Request, merged, take_census
lazy from ..table.encoding import encode
lazy from ..table.lazy import ON_DASK, DaskFormula, columns_in
lazy from ..table.learning import encoding_of, is_plain, plain_formula
lazy from ..table.table import has_only_numbers


class Reader(NamedTuple):
    """What makes the same columns of every partition."""

    names: Names = None
    encoding: Encoding | None = None

    def read(self, X: Any) -> tuple[Design, Names]:
        if self.encoding is None:
            return read_features(X)
        return encode(self.encoding, columns_in(X)), self.names


def agree(X: Any, intercept: bool, penalty_factor: Any) -> tuple[Any, Reader]:
    """The collection that has X's rows, and its reader. Plain numbers take no round."""
    if isinstance(X, DaskFormula):
        formula, X = X
    elif is_dask_frame(X) and not has_only_numbers(pd.DataFrame(X._meta)):
        formula = plain_formula(columns_in(X._meta))
    else:
        return X, Reader()
    census = align(X=X).reduce(partial(_census, formula.requests), merged)
    if census is None:
        raise ValueError("X has no rows")
    names, encoding = encoding_of(formula, census, intercept, penalty_factor)
    return X, Reader() if is_plain(encoding) else Reader(names or None, encoding)


def _census(requests: list[Request], X: Any) -> Census | None:
    return take_census(requests, columns_in(X), True, ON_DASK)[0] if len(X) else None
