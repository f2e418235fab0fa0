"""A y with a column for each class, of proportions or of counts."""

from typing import Any

import numpy as np

from .._base.libraries import is_sparse
from .._base.messages import counted, quoted, refuse
from .._problem.family import Multinomial
from .._problem.response import Response
from .arrays import as_finite, as_real
from .frames import column_names
from .labels import Order, narrowed

WHOLE_ROW = 1e-6  # proportions that were stored as float32 sum to within this of 1


def read_shares(y: Any, n_rows: int, order: Order | None) -> Response:
    """`order` names the columns or, if they have those names already, puts them in order.

    A row's total counts as its trials, unless every row sums to 1.
    """
    names, values = column_names(y), y.toarray() if is_sparse(y) else y
    length, count = (values := as_real(values, "y")).shape
    if count == 2:
        raise ValueError(
            f"y has shape {(length, count)}, and libraries differ on which of two columns is the "
            "event. Pass the event's column as y and, if they are counts, the totals as trials"
        )
    if length != n_rows:
        raise ValueError(f"y has length {length}, but X has {counted(n_rows, 'row')}")
    if order is not None and len(order) != count:
        raise ValueError(f"classes has {len(order)} labels, but y has {count} columns")
    if order is not None and len(set(order)) < count:
        raise ValueError(f"y's columns are its classes, but repeat a name: {quoted(order)}")
    counts = as_finite(values, "y", (n_rows, count))
    refuse(counts < 0, counts, "y", "has a share of each class, so must not be negative")
    if names and order and sorted(names) == sorted(map(str, order)):
        counts = counts.take([names.index(str(label)) for label in order], axis=1)
    family = Multinomial(
        np.arange(count) if order is None else narrowed(np.fromiter(order, object))
    )
    totals = counts.sum(axis=1)
    shares = np.divide(counts, np.where(totals > 0, totals, 1)[:, None], order="C")
    if (np.abs(totals - 1) <= WHOLE_ROW).all():
        return Response(shares, family)
    return Response(shares, family, totals, None, totals)
