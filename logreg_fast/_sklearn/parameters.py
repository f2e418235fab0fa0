"""scikit-learn's parameters, in this package's terms."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from .._checks import as_non_negative, non_negative, whole_number
from .._response import Response, refuse_one_class
from .._solve import DEFAULT_MAX_ITER, DEFAULT_TOL, Settings, read_settings

TRACE = 1e-12  # of the total weight: too little to move the other classes' fit


def read_limits(tol: float, max_iter: int) -> Settings:
    """Never looser than the defaults. `tol` bounds a gradient, whose square is like an excess."""
    return read_settings(
        min(min(non_negative(tol, "tol"), 1) ** 2, DEFAULT_TOL),
        max(whole_number(max_iter, "max_iter", 0), DEFAULT_MAX_ITER),
    )


def read_strength(C: Any, name: str) -> float:
    if isinstance(C, float | np.floating) and np.inf == C:
        return 0.0
    if non_negative(C, name) == 0:
        raise ValueError(f"{name} must be positive, but is 0")
    return 1 / float(C)


def read_l1_ratio(penalty: str | None, l1_ratio: Any, name: str) -> float:
    """As in scikit-learn, `penalty` overrules `l1_ratio`."""
    if penalty in (None, "l2", "l1"):
        return float(penalty == "l1")
    if penalty not in ("deprecated", "elasticnet"):
        raise ValueError(f'penalty must be "l1", "l2", "elasticnet" or None, but is {penalty!r}')
    if l1_ratio is None:
        if penalty == "elasticnet":
            raise ValueError(f'{name} must be given when penalty is "elasticnet"')
        return 0.0
    if non_negative(l1_ratio, name) > 1:
        raise ValueError(f"{name} must be in [0, 1], but is {l1_ratio}")
    return float(l1_ratio)


def with_sample_weight(response: Response, sample_weight: Any) -> Response:
    if sample_weight is None:
        return response
    return response.reweighted(as_non_negative(sample_weight, "sample_weight", len(response.y)))


def with_class_weight(response: Response, class_weight: Any) -> Response:
    if class_weight is None:
        return response
    classes = response.classes
    if isinstance(class_weight, dict):
        factors = compute_class_weight(class_weight, classes=classes, y=classes)
        factors = as_non_negative(factors, "class_weight", len(classes), "class")
    elif isinstance(class_weight, str) and class_weight == "balanced":
        totals = response.family().class_weights
        factors = totals.mean() / np.where(totals > 0, totals, 1)
    else:
        raise ValueError(f'class_weight must be a dict or "balanced", but is {class_weight!r}')
    return response.reweighted(factors[response.y.astype(np.intp)])


def with_every_class(response: Response) -> Response:
    """Give a trace of weight to each class that has none, since scikit-learn keeps such classes.

    Their probabilities have no minimum but tend to zero. The trace stops them just short of it.
    """
    if response.weights is None:
        return response
    totals = response.family().class_weights
    if totals.all():
        return response
    if not totals.any():
        refuse_one_class(response.classes, totals > 0, weighted=True)
    bare = (totals == 0)[response.y.astype(np.intp)]
    weights = response.weights + bare * (TRACE * totals.sum() / len(bare))
    return Response(response.y, response.classes, weights)
