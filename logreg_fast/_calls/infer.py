"""The entry point: fit to rounding level, then measure the uncertainty."""

import math
from typing import Any

import numpy as np
from scipy.special import erfinv, stdtrit

from .._base.libraries import is_dask
from .._base.messages import listing
from .._base.types import Floats, Mask
from .._base.warnings import warn
from .._estimating.estimate import Estimate, estimate_firth
from .._estimating.pipeline import fit_data
from .._estimating.report import report
from .._inference.columns import spans_constant
from .._inference.deviance import null_loss, totals_of
from .._inference.information import FIRST_TOL, Information, finish, information
from .._inference.peaks import Peaks, finish_firth
from .._inference.problem import Problem, restate
from .._inference.profile import profile
from .._inference.sampling import read_sampling
from .._inference.threads import blas_threads
from .._inference.uncertainty import Uncertainty, uncertainty_of, wald
from .._inference.weights import with_sampling_weights
from .._inputs.arrays import check_aligned
from .._inputs.data import read_data
from .._inputs.options import flag, non_negative, read_settings
from .._native import core
from .._problem.data import Data, LocalData, refuse_large_hessian
from .._problem.penalty import ElasticNet
from .._results.inference import Inference
from .._results.model import model_of
from .._solving.newton import CONVERGED, DEFAULT_MAX_ITER, LEAST_TOL, Settings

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
    sampling_weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    classes: Any = None,
    intercept: bool = True,
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int | None = None,
) -> Inference:
    """Fit by maximum likelihood, and give standard errors, tests and intervals.

    It takes no `l1`, `l2` or `bounds`, since these statistics do not hold under them.

    Parameters
    ----------
    X, y, trials, offset, classes, intercept, max_iter, n_threads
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
        Frequencies, so that a weight of 2 is a repeated row; or, if `y` has proportions, the trials
        behind them. Without `groups` they must be whole numbers.
    sampling_weights : array, shape (n,), optional
        Inverse probabilities of selection. Standard errors are then design-based and tests use the
        t distribution, as in R's ``svyglm``. The sampling units are the `groups`, or else the rows.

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
    sampled = sampling_weights is not None
    covariance_type = _read_methods(covariance, groups is not None, intervals)
    level, intercept = _read_level(level), flag(intercept, "intercept")
    settings = read_settings(LEAST_TOL if flag(firth, "firth") else FIRST_TOL, max_iter)
    if sampled:
        _refuse_beside_sampling(weights, covariance, intervals, firth)
    rows = {"weights": weights, "trials": trials, "offset": offset, "groups": groups}
    check_aligned(X=X, y=y, **rows, sampling_weights=sampling_weights)
    weights = sampling_weights if sampled and is_dask(X) else weights
    data = read_data(X, y, weights, trials, offset, n_threads, classes)
    if sampled and isinstance(data, LocalData):
        data = with_sampling_weights(data, sampling_weights)
    sampling = read_sampling(data, covariance, groups, sampled)
    refuse_large_hessian(data.n_scores * (data.n_columns + 1), "infer", core.MAX_FACTORED)

    with blas_threads(data.n_threads):
        result = _estimate(data, intercept, firth, settings)
        report(data, result, penalty=None, firth=not sampled)
        problem = restate(data, result, intercept, firth)
        curvature, peaks = _finish(problem, result, intervals)
        totals, constant = totals_of(data, sampling.weighting), spans_constant(problem)
        root, noise = sampling.roots(problem, curvature.root, totals)
        df = sampling.df(problem, totals)
        known = uncertainty_of(problem, root, noise, _critical(level, df))
        model = model_of(data, result)
        penalised = model.log_likelihood + curvature.half_log_det
        return Inference(
            **_table(problem, known, df, root, peaks, intervals),
            level=level,
            model=model,
            covariance_type="design-based" if sampled else covariance_type,
            intervals=intervals,
            penalised_log_likelihood=penalised if firth else None,
            _df=df,
            _loss=result.solution.loss,
            _null_loss=null_loss(data, constant, totals),
            _totals=totals,
            _known=known,
            _constant=constant,
            _n_threads=data.n_threads,
        )


def _estimate(data: Data, intercept: bool, firth: bool, settings: Settings) -> Estimate:
    if firth:
        return estimate_firth(data, intercept, settings)
    penalty = ElasticNet(intercept)
    return fit_data(data, penalty, settings)


def _finish(problem: Problem, result: Estimate, intervals: str) -> tuple[Information, Peaks]:
    """Take the estimate to rounding level, and return what is known there."""
    converged = result.solution.status == CONVERGED
    if result.rivalled or (problem.firth and converged and intervals == "profile"):
        return finish_firth(problem, result.solution)
    if problem.firth or not converged:
        return information(problem), Peaks()
    return finish(problem, result.solution), Peaks()


def _refuse_beside_sampling(weights: Any, covariance: str, intervals: str, firth: bool) -> None:
    for given, name, reason in (
        (weights is not None, "weights", "repeat the rows, or give counts with trials"),
        (covariance.startswith("HC"), f'covariance="{covariance}"', "the design sets it"),
        (intervals == "profile", 'intervals="profile"', "there is no likelihood to profile"),
        (firth, "firth=True", "there is no likelihood to penalise"),
    ):
        if given:
            raise ValueError(f"sampling_weights cannot be combined with {name}: {reason}")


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


def _critical(level: float, df: int | None) -> float:
    """In standard errors, the reach of an interval."""
    return float(math.sqrt(2) * erfinv(level) if df is None else -stdtrit(df, (1 - level) / 2))


def _table(
    problem: Problem, known: Uncertainty, df: int | None, root: Floats, peaks: Peaks, intervals: str
) -> dict[str, Any]:
    """The fields of an `Inference` that have an entry for each parameter."""
    data, rows = problem.data, problem.scored
    errors = np.where(known.finite, known.std_errors(known.directions), np.nan)
    _report_lost(problem, np.isnan(errors) & known.finite)
    columns: dict[str, Any] = wald(problem.estimates()[rows], errors, known.critical, df)
    if intervals == "profile":
        lower, upper, p_value = profile(problem, root, peaks, known.critical)
        columns["lower"], columns["upper"] = lower[rows], upper[rows]
        if problem.firth:
            columns["p_value"] = p_value
    columns |= {"aliased": ~problem.modelled[rows], "separated": problem.separated[rows]}
    terms = slice(0 if problem.intercept else 1, None)
    shown = (0 if data.n_scores == 1 else slice(None), terms)
    valid = ~np.isnan(errors[shown]).ravel()
    flat = known.root[..., terms].reshape(len(root), len(valid))
    names = data.names or [f"column {j}" for j in range(data.n_columns)]
    return {name: values[shown] for name, values in columns.items()} | {
        "names": ("intercept", *names)[terms],
        "classes": None if data.n_scores == 1 else tuple(data.classes[1:].tolist()),
        "covariance": np.where(valid & valid[:, None], flat.T @ flat, np.nan),
    }


def _report_lost(problem: Problem, lost: Mask) -> None:
    if lost.any():
        names = listing(list(map(problem.label, np.flatnonzero(lost.any(axis=0)))))
        warn(
            f"There are too few clusters (or, without groups, rows) to give a robust standard "
            f"error for {names}: the model fits each one's total exactly, which leaves only "
            "rounding error",
            UserWarning,
        )
