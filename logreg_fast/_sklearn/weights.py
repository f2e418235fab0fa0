"""`sample_weight` and `class_weight`, as weights on the rows."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from .._inputs.arrays import as_non_negative
from .._problem.data import LocalData
from .._problem.response import Response, refuse_one_class

TRACE = 1e-12  # of the total weight: too little to move the other classes' fit


def weigh(rows: LocalData, sample_weight: Any, class_weight: Any) -> LocalData:
    if sample_weight is None and class_weight is None:
        return rows
    response = _with_class_weight(with_sample_weight(rows.response, sample_weight), class_weight)
    return rows.with_response(with_every_class(response))


def with_sample_weight(response: Response, sample_weight: Any) -> Response:
    if sample_weight is None:
        return response
    return response.reweighted(as_non_negative(sample_weight, "sample_weight", len(response.y)))


def _with_class_weight(response: Response, class_weight: Any) -> Response:
    if class_weight is None:
        return response
    classes = response.classes
    if isinstance(class_weight, dict):
        factors = compute_class_weight(class_weight, classes=classes, y=classes)
        factors = as_non_negative(factors, "class_weight", len(classes), "class")
    elif isinstance(class_weight, str) and class_weight == "balanced":
        totals = response.class_weights
        factors = totals.mean() / np.where(totals > 0, totals, 1)
    else:
        raise ValueError(f'class_weight must be a dict or "balanced", but is {class_weight!r}')
    return response.reweighted(factors[response.y.astype(np.intp)])


def with_every_class(response: Response) -> Response:
    """Give a trace of weight to each class that has none, since scikit-learn keeps such classes.

    Their probabilities have no minimum but tend to zero. The trace stops them just short of it.
    """
    totals = response.class_weights
    if response.weights is None or totals.all():
        return response
    if not totals.any():
        refuse_one_class(response.classes, totals > 0, weighted=True)
    bare = (totals == 0)[response.y.astype(np.intp)]
    weights = response.weights + bare * (TRACE * totals.sum() / len(bare))
    return Response(response.y, response.family, weights)
