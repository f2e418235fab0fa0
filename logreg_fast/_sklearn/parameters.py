"""scikit-learn's parameters, in this package's terms. The strength is `alpha`, or 1 / `C`."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from .._base.types import Array, Floats
from .._inputs.arrays import as_non_negative
from .._inputs.options import non_negative, read_settings, whole_number
from .._problem.data import LocalData
from .._problem.response import Response
from .._solving.newton import DEFAULT_MAX_ITER, DEFAULT_TOL, Settings

DEFAULT_STRENGTH = 1.0  # if neither `alpha` nor `C` is given
DEFAULT_COUNT = 10  # if neither `alphas` nor `Cs` is
SKLEARN_TOL, SKLEARN_MAX_ITER = 1e-4, 100  # its defaults, which here mean the optimum
TRACE = 1e-12  # of the total weight: too little to move the other classes' fit


def is_unset(value: Any) -> bool:
    """Whether it is None, or a word that scikit-learn has as a default."""
    return value is None or (isinstance(value, str) and value in ("deprecated", "warn"))


def read_limits(tol: float, max_iter: int) -> Settings:
    """Limits looser than scikit-learn's defaults are obeyed. Any others ask for the optimum.

    `tol` bounds a gradient there, and its square is like an excess of the objective.
    """
    tol, max_iter = non_negative(tol, "tol"), whole_number(max_iter, "max_iter", 0)
    return read_settings(
        min(tol, 1) ** 2 if tol > SKLEARN_TOL else min(tol**2, DEFAULT_TOL),
        max_iter if max_iter < SKLEARN_MAX_ITER else max(max_iter, DEFAULT_MAX_ITER),
    )


def read_strength(penalty: str | None, alpha: Any, C: Any) -> float:
    """As in scikit-learn, `penalty=None` overrules both."""
    if not (is_unset(alpha) or is_unset(C)):
        raise ValueError(f"set alpha or C, not both: alpha is {alpha!r} and C is {C!r}")
    if penalty is None:
        return 0.0
    if not is_unset(C):
        return _strength_of(C, "C")
    return DEFAULT_STRENGTH if is_unset(alpha) else non_negative(alpha, "alpha")


def read_strengths(alphas: Any, Cs: Any) -> tuple[Floats, Floats]:
    """The grid as both `alphas` and `Cs`. Values that were given come back unrounded."""
    if is_unset(alphas):
        Cs = _read_grid(DEFAULT_COUNT if is_unset(Cs) else Cs, "Cs", -4, 4)
        return np.array([_strength_of(C, "Cs") for C in Cs]), Cs.astype(np.float64)
    if not is_unset(Cs):
        raise ValueError(f"set alphas or Cs, not both: alphas is {alphas!r} and Cs is {Cs!r}")
    alphas = np.array([non_negative(a, "alphas") for a in _read_grid(alphas, "alphas", 4, -4)])
    with np.errstate(divide="ignore"):
        return alphas, 1 / alphas


def with_defaults_unset(state: dict[str, Any]) -> dict[str, Any]:
    """A pickled state from when the defaults of the strengths were numbers, rather than None."""
    is_search = "Cs" in state
    names = ("alphas", "Cs") if is_search else ("alpha", "C")
    default = DEFAULT_COUNT if is_search else DEFAULT_STRENGTH
    return state | {k: None for k in names if np.array_equal(state.get(k, default), default)}


def read_l1_ratio(penalty: str | None, l1_ratio: Any, name: str) -> float:
    """As in scikit-learn, `penalty` overrules `l1_ratio`."""
    if penalty in (None, "l2", "l1"):
        return float(penalty == "l1")
    if penalty not in ("deprecated", "elasticnet"):
        raise ValueError(f'penalty must be "l1", "l2", "elasticnet" or None, but is {penalty!r}')
    if l1_ratio is None and penalty == "elasticnet":
        raise ValueError(f'{name} must be given when penalty is "elasticnet"')
    if (ratio := 0.0 if l1_ratio is None else non_negative(l1_ratio, name)) > 1:
        raise ValueError(f"{name} must be in [0, 1], but is {l1_ratio}")
    return ratio


def read_l1_ratios(penalty: str | None, l1_ratios: Any) -> Floats:
    if penalty is None:
        raise ValueError("penalty=None leaves nothing to choose: use LogisticRegression")
    unused = is_unset(l1_ratios) or penalty in ("l1", "l2")
    given = [None] if unused else _read_list(l1_ratios, "l1_ratios")
    return np.array([read_l1_ratio(penalty, ratio, "l1_ratios") for ratio in given])


def weigh(rows: LocalData, sample_weight: Any, class_weight: Any = None) -> LocalData:
    if sample_weight is None and class_weight is None:
        return rows
    response, given = rows.response, 1 if sample_weight is None else sample_weight
    response = response.reweighted(as_non_negative(given, "sample_weight", rows.n_rows))
    if class_weight is not None:
        factors = _class_factors(response, class_weight)
        response = response.reweighted(factors[response.y.astype(np.intp)])
    return rows.with_response(response)


def with_every_class(data: LocalData) -> LocalData:
    """Give a trace of weight to each class that has none, since scikit-learn keeps such classes.

    Their probabilities have no minimum but tend to zero. The trace stops them just short of it.
    """
    response = data.response
    if response.weights is None or (totals := response.class_weights).all():
        return data
    if not totals.any():
        raise ValueError("sample_weight times class_weight is all zero, so no rows are left to fit")
    traces = (totals == 0)[response.y.astype(np.intp)] * (TRACE * totals.sum() / data.n_rows)
    return data.with_response(Response(response.y, response.family, response.weights + traces))


def _class_factors(response: Response, class_weight: Any) -> Floats:
    classes, totals = response.classes, response.class_weights
    if isinstance(class_weight, dict):
        factors = compute_class_weight(class_weight, classes=classes, y=classes)
        return as_non_negative(factors, "class_weight", len(classes), "class")
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise ValueError(f'class_weight must be a dict or "balanced", but is {class_weight!r}')
    return np.asarray(totals.mean() / np.where(totals > 0, totals, 1))


def _strength_of(C: Any, name: str) -> float:
    if isinstance(C, float | np.floating) and np.inf == C:
        return 0.0
    if non_negative(C, name) == 0:
        raise ValueError(f"{name} must be positive, but is 0")
    return 1 / float(C)


def _read_grid(values: Any, name: str, first: int, last: int) -> Array:
    """A list, or a count of values to spread from 10**first to 10**last."""
    if isinstance(values, Integral):
        return np.logspace(first, last, whole_number(values, name, 1))
    return _read_list(values, name)


def _read_list(values: Any, name: str) -> Array:
    if (array := np.asarray(values)).ndim != 1 or not len(array):
        raise ValueError(f"{name} must be a list of one or more numbers, but is {values!r}")
    return array
