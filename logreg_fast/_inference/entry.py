"""The entry point: fit to rounding level, then measure the uncertainty."""

import math
from typing import Any

import numpy as np
from scipy.special import erfinv

from .._checks import Floats, flag, non_negative
from .._data import read_data, refuse_large_hessian, require_local
from .._estimate import CONVERGED, estimate, estimate_firth
from .._fit import model_of
from .._native import core
from .._penalty import Penalty
from .._report import report
from .._solve import DEFAULT_MAX_ITER, LEAST_TOL, read_settings
from .effects import norms, uncertainty_of, wald
from .information import FIRST_TOL, finish, information
from .likelihood import null_loss, totals_of
from .peaks import Peaks, finish_firth
from .problem import Problem, restate
from .profile import profile
from .result import Inference
from .sandwich import read_groups, sandwich_root

COVARIANCES = ("model", "HC0", "HC1", "cluster")
INTERVALS = ("wald", "profile")


def infer(
    X: Any,
    y: Any,
    *,
    covariance: str = "model",
    groups: Any = None,
    intervals: str = "wald",
    level: float = 0.95,
    firth: bool = False,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    intercept: bool = True,
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int | None = None,
) -> Inference:
    """Fit by maximum likelihood, and give standard errors, tests and intervals.

    It takes no `l1`, `l2` or `bounds`, since these statistics do not hold under them.

    Parameters
    ----------
    X, y, trials, offset, intercept, max_iter, n_threads
        As for `fit`.
    covariance : {"model", "HC0", "HC1", "cluster"}
        The inverse information; the sandwich over rows; that times n / (n - k), for n observations
        and k parameters; or the sandwich over G `groups`, times G / (G - 1).
    groups : array, shape (n,), optional
        Each row's cluster. It makes the covariance clustered: with "HC0" uncorrected, and with
        "HC1" also multiplied by (n - 1) / (n - k).
    intervals : {"wald", "profile"}
        Profile-likelihood intervals need the model's covariance. With `firth` they are penalised,
        and the p-values come from penalised likelihood ratios. All other p-values are Wald's.
    level : float
        The confidence level.
    firth : bool
        Use Firth's penalty, which keeps estimates finite under separation. For two classes.
    weights : array, shape (n,), optional
        Frequencies: a weight of 2 is a repeated row. They are not sampling weights.

    Returns
    -------
    Inference

    Warns
    -----
    AliasingWarning, SeparationWarning, ConvergenceWarning
        As `fit` does.

    Examples
    --------
    >>> result = infer([1, 2, 3, 4, 5, 6], [28, 53, 93, 126, 172, 197], trials=250)
    >>> result.std_error.round(4)
    array([0.1561, 0.0391])
    """
    covariance_type = _read_methods(covariance, groups is not None, intervals)
    level, intercept = _read_level(level), flag(intercept, "intercept")
    settings = read_settings(LEAST_TOL if flag(firth, "firth") else FIRST_TOL, max_iter)
    data = read_data(X, y, weights, trials, offset, n_threads)
    clusters = None if groups is None else read_groups(groups, require_local(data, "groups").n_rows)
    refuse_large_hessian(data.n_scores * (data.n_columns + 1), "infer", core.MAX_FACTORED)
    if firth:
        result = estimate_firth(data, intercept, settings)
    else:
        penalty = Penalty(intercept)
        result = estimate(data, penalty, settings, data.first_guess(penalty))
    report(data, result)

    problem, totals = restate(data, result, intercept, firth), totals_of(data)
    converged = result.solution.status == CONVERGED
    if result.rivalled or (firth and converged and intervals == "profile"):
        curvature, peaks = finish_firth(problem, result.solution)
    elif firth or not converged:
        curvature, peaks = information(problem), Peaks()
    else:
        curvature, peaks = finish(problem, result.solution), Peaks()
    root = curvature.root
    if covariance_type != "model":
        root = sandwich_root(problem, root, covariance, clusters, totals.n_observations)
    root, critical = problem.directions(root), math.sqrt(2) * float(erfinv(level))

    model = model_of(data, result)
    return Inference(
        **_table(problem, root, peaks, critical, intervals),
        level=level,
        model=model,
        covariance_type=covariance_type,
        intervals=intervals,
        penalised_log_likelihood=model.log_likelihood + curvature.half_log_det if firth else None,
        _loss=result.solution.loss,
        _null_loss=null_loss(data, intercept, totals),
        _totals=totals,
        _known=uncertainty_of(problem, root, critical),
    )


def _read_methods(covariance: str, clustered: bool, intervals: str) -> str:
    """Check the choices, and name the covariance that they mean."""
    for name, value, choices in (
        ("covariance", covariance, COVARIANCES),
        ("intervals", intervals, INTERVALS),
    ):
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"{name} must be one of {choices}, but is {value!r}")
    if covariance == "cluster" and not clustered:
        raise ValueError('covariance="cluster" needs groups, a cluster for each row')
    if intervals == "profile" and (clustered or covariance != "model"):
        raise ValueError(
            'intervals="profile" trusts the likelihood, so cannot be combined with groups or a '
            'robust covariance. Use intervals="wald"'
        )
    if not clustered:
        return covariance
    return f"cluster {covariance}" if covariance.startswith("HC") else "cluster"


def _read_level(level: float) -> float:
    if not 0 < (level := non_negative(level, "level")) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, but is {level}")
    return level


def _table(
    problem: Problem, root: Floats, peaks: Peaks, critical: float, intervals: str
) -> dict[str, Any]:
    """The fields of an `Inference` that have an entry for each parameter."""
    data, finite = problem.data, problem.finite
    columns = wald(problem.estimates(), np.where(finite, norms(root), np.nan), critical)
    if intervals == "profile":
        columns["lower"], columns["upper"], p_value = profile(problem, root, peaks, critical)
        if problem.firth:
            columns["p_value"] = p_value
    masks = {"aliased": ~problem.modelled, "separated": problem.separated}
    terms = slice(0 if problem.intercept else 1, None)
    shown = (0 if data.n_scores == 1 else slice(1, None), terms)
    known = finite[shown].ravel()
    flat = root[:, shown[0], terms].reshape(len(root), len(known))
    names = data.names or [f"column {j}" for j in range(data.n_columns)]
    return {name: values[shown] for name, values in (columns | masks).items()} | {
        "names": ("intercept", *names)[terms],
        "classes": None if data.n_scores == 1 else tuple(data.classes[1:].tolist()),
        "covariance": np.where(known & known[:, None], flat.T @ flat, np.nan),
    }
