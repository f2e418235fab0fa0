"""A test of each column of X, beside the same covariates."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from .._base.messages import column_label, counted, listing
from .._base.progress import progress_bar
from .._base.public import public
from .._base.threads import blas_threads
from .._base.types import Names
from .._base.warnings import AliasingWarning, ConvergenceWarning, SeparationWarning, warn
from .._inference.deviance import repeats
from .._inference.scan.columns import scan_columns
from .._inference.scan.null import NullFit
from .._inputs.arrays import check_aligned
from .._inputs.data import read_data
from .._inputs.options import flag, thread_count
from .._inputs.panels import read_panels
from .._inputs.sampling import Drawn, read_sampling
from .._inputs.table.arguments import read_arguments
from .._native import core
from .._problem.data import LocalData, refuse_large_hessian, require_local
from .._problem.panels import Panels
from .._results.scan import TESTS, Scan

NAMED = 5  # columns, in a warning


@public
def scan(
    X: Any,
    y: Any,
    *,
    covariates: Any = None,
    test: str = "wald",
    firth: bool = False,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    classes: ArrayLike | None = None,
    intercept: bool = True,
    missing: str = "raise",
    n_threads: int | None = None,
    progress: bool = False,
) -> Scan:
    """Fit `y` on the covariates and each column of X in turn, as `infer` would, and test its slope.

    A column that is aliased, separated or cannot be fitted is marked in the result, and spoils no
    other. One warning tells of them all.

    Args:
        X: Numbers of any type, shape (n, p): an array in either order, which may be memory-mapped
            or masked; a sparse matrix; or a data frame. NaN, a null or a masked value leaves that
            row out, for that column only.
        y, weights, trials, offset, classes, intercept, n_threads: As for `infer`, with two classes.
        covariates: The columns that every fit has, as `fit` takes its X: a frame may have factors.
        test: "wald"; "likelihood", the likelihood ratio; or "score", which needs no refit, and so
            gives no estimates, and marks a column as separated only if it is so by itself.
        firth: Use Firth's penalty, which keeps estimates finite. The likelihood ratio is then the
            penalised one. There is no score test.
        missing: For all the arguments but X: "raise" refuses a missing value, and "drop" leaves
            its row out of every fit.
        progress: Show a progress bar.

    >>> X = [[0, 1], [1, 0], [2, 1], [0, 2], [1, 1], [2, 0], [1, 2], [0, 0]]
    >>> scan(X, [0, 1, 1, 1, 0, 1, 0, 0]).p_value.round(3)
    array([0.212, 0.653])
    """
    firth, intercept = flag(firth, "firth"), flag(intercept, "intercept")
    if not isinstance(test, str) or test not in TESTS:
        raise ValueError(f"test must be one of {tuple(TESTS)}, but is {test!r}")
    if firth and test == "score":
        raise ValueError('firth=True cannot be combined with test="score", which fits no column')
    rows = {"weights": weights, "trials": trials, "offset": offset}
    threads, panels = thread_count(n_threads) or core.default_threads(), read_panels(X)
    check_aligned(X=X, covariates=covariates, y=y, **rows)
    with blas_threads(1):
        with _speaking_of("X" if covariates is None else "covariates"):
            data = _read_covariates(
                panels, covariates, y, rows, missing, classes, intercept, threads
            )
            frequencies = read_sampling(data, "model", Drawn(None, None, None), False).frequencies
            null = NullFit(data, intercept, firth, repeats(data, frequencies))
        with progress_bar(panels.n_columns, "scan", flag(progress, "progress")) as tick:
            found, errors = scan_columns(null, panels, test, threads, tick)
    result = Scan(
        **found._asdict(),
        p_value=2 * ndtr(-np.sqrt(found.statistic)),
        names=panels.names or range(panels.n_columns),
        test=test,
        firth=firth,
        n_dropped=panels.n_rows - data.n_rows,
        _errors=errors,
    )
    _report(result, panels.names)
    return result


def _read_covariates(
    panels: Panels,
    covariates: Any,
    y: Any,
    rows: dict[str, Any],
    missing: str,
    classes: Any,
    intercept: bool,
    n_threads: int,
) -> LocalData:
    """Also leave out of `panels` any rows that are dropped."""
    if isinstance(covariates, str):
        raise TypeError("covariates must be an array or a data frame: scan takes no formula")
    covariates, n_given = np.empty((panels.n_rows, 0)) if covariates is None else covariates, None
    weights, trials, offset = rows.values()
    if missing != "raise":
        covariates, y, (weights, trials, offset), _, kept, _ = read_arguments(
            covariates, y, missing, **rows
        )
        if kept is not None:
            panels.rows, n_given = np.flatnonzero(kept), len(kept)
    data = read_data(covariates, y, weights, trials, offset, n_threads, classes, intercept)
    if (n_given := n_given or data.n_rows) != panels.n_rows:
        raise ValueError(
            f"covariates and y have {counted(n_given, 'row')}, but the columns to scan have "
            f"{panels.n_rows}"
        )
    if len(data.classes) != 2:
        raise ValueError(f"scan is for two classes, but y has {len(data.classes)}")
    refuse_large_hessian(data.layout.size + 1, "scan", core.MAX_FACTORED)
    return require_local(data, "scan")


@contextmanager
def _speaking_of(argument: str) -> Iterator[None]:
    """What reads and fits the covariates calls them X, and may advise what only `infer` takes."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if type(error) in (TypeError, ValueError):
            message = re.sub(r"(?<![\w'])X\b(?!' |'$)", argument, str(error))
            error.args = (message.partition(". Pass survey")[0],)
        raise


def _report(result: Scan, names: Names) -> None:
    """One warning that counts the columns with each kind of trouble."""
    reason = next(iter(result.errors.values()), "")
    failure = f"could not be fitted ({reason}; see .errors)" if reason else "did not converge"
    remedy = 'firth=True, with test="likelihood", keeps estimates finite'
    troubles = [
        (~result.converged, failure, ConvergenceWarning),
        (result.separated, f"separate some rows ({remedy})", SeparationWarning),
        (result.aliased, "are constant, or combinations of the covariates", AliasingWarning),
    ]
    if troubles := [trouble for trouble in troubles if trouble[0].any()]:
        sentences = [
            f"{marked.sum():,} of {len(result):,} columns {what}: "
            + listing([column_label(names, j) for j in np.flatnonzero(marked).tolist()], NAMED)
            for marked, what, _ in troubles
        ]
        warn(". ".join(sentences), troubles[0][2])
