"""The entry point: fit to rounding level, then measure the uncertainty."""

from typing import Any

import numpy as np

from .._base.libraries import is_dask
from .._base.public import public
from .._base.threads import blas_threads
from .._base.types import Floats
from .._base.warnings import warn
from .._estimating.firth import Modes
from .._estimating.information import covariance_of
from .._estimating.pipeline import Remedies, fit_data
from .._inference.deviance import null_loss, totals_of
from .._inference.optimum import Optimum
from .._inference.profile import profile
from .._inference.uncertainty import Uncertainty, critical_value, uncertainty_of, wald
from .._inputs.arrays import check_aligned
from .._inputs.call import read_call
from .._inputs.options import flag, non_negative, read_settings
from .._inputs.sampling import Drawn, read_sampling
from .._inputs.source import Source
from .._native import core
from .._problem.data import Data, refuse_large_hessian
from .._problem.matched import MatchedData
from .._problem.penalty import ElasticNet
from .._results.inference import Inference
from .._results.model import model_of
from .._solving.newton import DEFAULT_MAX_ITER, LEAST_TOL
lazy from .._inference.absorbed import AbsorbedOptimum, absorbed_uncertainty
lazy from .._inputs.table.table import table_of

CHOICES = {
    "covariance": ("model", "HC0", "HC1", "HC3", "cluster"),
    "intervals": ("wald", "profile"),
}


@public
def infer(
    X: Any,
    y: Any,
    *,
    covariance: str = "model",
    groups: Any = None,
    strata: Any = None,
    intervals: str = "wald",
    level: float = 0.95,
    firth: bool = False,
    weights: Any = None,
    sampling_weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    ordinal: bool = False,
    matched: Any = None,
    absorb: Any = None,
    classes: Any = None,
    intercept: bool = True,
    missing: str = "raise",
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int | None = None,
) -> Inference:
    """Fit by maximum likelihood, and give standard errors, tests and intervals.

    It takes no `l1`, `l2` or `bounds`, since these statistics do not hold under them.

    Args:
        X, y, firth, trials, offset, ordinal, matched, absorb: As for `fit`.
        classes, intercept, missing, max_iter, n_threads: Likewise.
        covariance: "model", the inverse information; "HC0", the sandwich over rows; "HC1", that
            times n / (n - k), for n observations and k parameters; "HC3", which divides each
            residual by 1 - its leverage; or "cluster", the sandwich over G `groups`, times
            G / (G - 1). With `matched`, a set counts as a row.
        groups: Each row's cluster. It makes the covariance clustered: with "HC0" uncorrected, and
            with "HC1" also multiplied by (n - 1) / (n - k).
        strata: Each row's stratum in a survey, with `sampling_weights`. Groups are nested in them.
        intervals: "wald", or "profile", which needs the model's covariance. With `firth` those are
            penalised, and give penalised likelihood-ratio p-values. All other p-values are Wald's,
            as are the intervals of thresholds.
        level: The confidence level.
        weights: Frequencies, so that a weight of 2 is a repeated row; or, if `y` has proportions,
            the trials behind them. Without `groups` they must be whole numbers.
        sampling_weights: Inverse probabilities of selection, for design-based standard errors and
            t tests, as in R's ``svyglm``. The sampling units are the `groups`, or else the rows.

    >>> result = infer([1, 2, 3, 4, 5, 6], [28, 53, 93, 126, 172, 197], trials=250)
    >>> result.std_error.round(4)
    array([0.1561, 0.0391])
    """
    sampled, firth = sampling_weights is not None, flag(firth, "firth")
    _check_methods(covariance, groups is not None, intervals)
    if not 0 < (level := non_negative(level, "level")) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, but is {level}")
    settings, intercept = read_settings(LEAST_TOL, max_iter), flag(intercept, "intercept")
    if absorb is not None and intervals == "profile":
        raise ValueError('intervals="profile" is not built for absorb: use intervals="wald"')
    if sampled:
        _refuse_beside_sampling(weights, covariance, intervals, firth)
    elif strata is not None:
        raise ValueError("strata needs sampling_weights: pass sampling_weights=1 if all are equal")
    rows = {"weights": weights, "trials": trials, "offset": offset}
    rows |= {"sampling_weights": sampling_weights, "groups": groups, "strata": strata}
    if type(X) is not str:
        check_aligned(X=X, y=y, **rows)
    call = read_call(X, y, rows, ordinal, matched, absorb, classes, intercept, missing, n_threads)
    data, intercept, kept = call.data, call.intercept, call.kept
    source = Source(missing, classes, None, {}, {})
    if type(X) is str and (frame := table_of(y._meta if is_dask(y) else y)):
        source = source.with_formula(call.given, rows)
        groups, strata = (source.named_in(frame, k, rows[k]) for k in ("groups", "strata"))
    sampling = read_sampling(data, covariance, Drawn(groups, strata, kept), sampled)
    refuse_large_hessian(data.layout.size, "infer", core.MAX_FACTORED)

    with blas_threads(data.n_threads):
        remedies = Remedies(penalty=None, firth=not sampled)
        estimate = fit_data(data, ElasticNet(intercept), settings, None, firth, remedies)
        optimum = (AbsorbedOptimum if data.absorbed else Optimum)(data, estimate, intercept, firth)
        modes = optimum.search_modes() if intervals == "profile" else None
        information, totals = optimum.measure(), totals_of(data, sampling.frequencies)
        roots = sampling.roots(optimum, information, totals)
        known = (absorbed_uncertainty if data.absorbed else uncertainty_of)(optimum, *roots)
        df, constant = sampling.df(optimum, totals), optimum.spans_constant()
        model = model_of(data, estimate)
        penalised = model.log_likelihood + information.half_log_det
        return Inference(
            **_terms(optimum, known, level, df, modes),
            level=level,
            model=model,
            covariance_type=sampling.name,
            intervals=intervals,
            penalised_log_likelihood=float(penalised) if firth else None,
            n_dropped=0 if kept is None else int(np.count_nonzero(~kept)),
            n_left_out=data.absorbed.screened.n_rows if data.absorbed else data.n_left_out,
            _n_effects=optimum.n_effects,
            **_sets(data),
            _df=df,
            _loss=optimum.loss,
            _null_loss=null_loss(data, constant, totals),
            _totals=totals,
            _known=known,
            _source=source,
            _constant=constant,
            _n_threads=data.n_threads,
        )


def _sets(data: Data) -> dict[str, Any]:
    if not isinstance(data, MatchedData):
        return {}
    return {"_n_sets": len(data.response.unit_weights), "_grouping": data.grouping}


def _refuse_beside_sampling(weights: Any, covariance: str, intervals: str, firth: bool) -> None:
    for given, name, reason in (
        (weights is not None, "weights", "repeat the rows, or give counts with trials"),
        (covariance.startswith("HC"), f'covariance="{covariance}"', "the design sets it"),
        (intervals == "profile", 'intervals="profile"', "there is no likelihood to profile"),
        (firth, "firth=True", "there is no likelihood to penalise"),
    ):
        if given:
            raise ValueError(f"sampling_weights cannot be combined with {name}: {reason}")


def _check_methods(covariance: str, clustered: bool, intervals: str) -> None:
    for (name, choices), value in zip(CHOICES.items(), (covariance, intervals), strict=True):
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"{name} must be one of {choices}, but is {value!r}")
    if covariance == "cluster" and not clustered:
        raise ValueError('covariance="cluster" needs groups, a cluster for each row')
    if covariance == "HC3" and clustered:
        raise ValueError(
            'covariance="HC3" is over rows, so takes no groups: use "cluster" or "HC1"'
        )
    if intervals == "profile" and (clustered or covariance != "model"):
        raise ValueError(
            'intervals="profile" trusts the likelihood, so cannot be combined with groups or a '
            'robust covariance. Use intervals="wald"'
        )


def _terms(
    optimum: Optimum, known: Uncertainty, level: float, df: int | None, modes: Modes | None
) -> dict[str, Any]:
    """The fields of an `Inference` that have an entry for each term; with `modes`, profiled."""
    data, family, layout = optimum.data, optimum.data.family, optimum.data.layout

    root, known = known.root, known.reported(family)

    def tabled(array: Floats) -> Floats:
        return layout.fitted(array[..., family.identified, :], optimum.intercept)

    errors = np.where(optimum.finite, known.std_errors(known.directions), np.nan)
    if (lost := np.isnan(errors) & optimum.finite).any():
        warn(
            "There are too few clusters (or, without groups, rows) to give a robust standard "
            f"error for {data.describe(lost)}: the model fits each one's total exactly, which "
            "leaves only rounding error",
            UserWarning,
        )
    columns: dict[str, Any] = wald(optimum.estimates(), errors, level, df)
    if modes is not None:
        profiled = profile(optimum, root, modes, critical_value(level, df))
        by_wald = layout.mask(family.name == "ordinal", False)
        columns |= {name: np.where(by_wald, columns[name], new) for name, new in profiled.items()}
    valid = ~np.isnan(tabled(errors)).ravel()
    flat = tabled(known.root).reshape(len(known.root), len(valid))
    names = data.names or [f"column {j}" for j in range(data.n_columns)]
    shown = family.shown(tabled(np.array([*columns.values()])), 1)
    marks = family.shown(tabled(np.array([~optimum.modelled, optimum.separated])), 1)
    return dict(zip([*columns, "aliased", "separated"], [*shown, *marks], strict=True)) | {
        "names": tuple(
            layout.fitted(layout.labels(family.constant_names(), names), optimum.intercept)
        ),
        "classes": family.named(family.identified),
        "covariance": np.where(valid & valid[:, None], covariance_of(flat), np.nan),
    }
