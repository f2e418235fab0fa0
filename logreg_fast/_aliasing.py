"""Find the columns that are combinations of earlier ones."""

import numpy as np

from ._checks import Floats, Indices, Mask, column_label
from ._data import Data, LocalData, gram
from ._native import core
from ._penalty import slots_of


def find_aliased(data: Data, columns: Indices, intercept: bool) -> Mask:
    """Mark, a row for each score, the slots of those `columns` that depend on earlier ones."""
    centre = data.objective(intercept).centre[columns]
    products = data.total(_structure, columns, centre)
    if not np.isfinite(products).all():
        data.refuse_overflow()
    if len(faint := np.flatnonzero(products.diagonal()[1:] < 1e-280)):
        _refuse_underflow(data, columns[faint], centre[faint])
    if not intercept:
        products[0] = products[:, 0] = 0
    aliased = np.zeros((data.n_scores, data.n_columns + 1), bool)
    aliased[:, slots_of(columns)] = core.cholesky(products, data.n_threads).diagonal() == 0
    aliased[:, 0] = False
    return aliased


def presence(part: LocalData) -> Floats | None:
    """Weights of 1 and 0: whether columns are dependent turns only on which rows count."""
    weights = part.response.weights
    return None if weights is None else (weights > 0).astype(np.float64)


def _structure(part: LocalData, columns: Indices, centre: Floats) -> Floats:
    return gram(part.take_columns(columns).X, presence(part), centre, part.n_threads)


def _refuse_underflow(data: Data, columns: Indices, centre: Floats) -> None:
    """A column whose squares vanish looks constant, but may only be tiny."""
    varies = data.total(_varies, columns, centre, combine=np.logical_or)
    for column in columns[varies][:1]:
        raise ValueError(
            f"X's {column_label(data.names, column)} is so small that its squares underflow "
            "float64: rescale it"
        )


def _varies(part: LocalData, columns: Indices, centre: Floats) -> Mask:
    X = part.take_columns(columns).X
    weights = presence(part)
    X = X if weights is None else X[np.flatnonzero(weights)]
    if part.is_dense:
        return np.asarray((centre != X).any(axis=0))
    return np.bincount(X.indices, X.data != centre[X.indices], len(columns)) > 0
