"""The main entry point."""

from typing import Any

from numpy.typing import ArrayLike

from .._base.progress import convergence_bar
from .._base.public import public
from .._estimating.pipeline import Remedies, fit_data
from .._inputs.data import read_data
from .._inputs.options import flag, non_negative, read_settings, read_start
from .._inputs.penalty import read_penalty
from .._results.model import Model, model_of
from .._solving.newton import DEFAULT_MAX_ITER, DEFAULT_TOL
lazy from .._inputs.call import read_call

WITH_FIRTH, WITHOUT_FIRTH = Remedies(firth=True), Remedies()


@public
def fit(
    X: Any,
    y: Any,
    *,
    l2: float = 0.0,
    l1: float = 0.0,
    penalty_factor: ArrayLike | None = None,
    l1_groups: ArrayLike | str | None = None,
    standardize: bool = False,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    firth: bool = False,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    ordinal: bool = False,
    matched: Any = None,
    absorb: Any = None,
    classes: ArrayLike | None = None,
    intercept: bool = True,
    missing: str = "raise",
    start: Model | ArrayLike | None = None,
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int | None = None,
    progress: bool = False,
) -> Model:
    """Fit a logistic regression, by minimising

    ``sum(weights * loss) + sum(penalty_factor * (l1 * |coef| + l2 / 2 * coef**2))``.

    It warns if the optimum is not unique, does not exist or was not reached.

    Args:
        X: An array, sparse matrix, data frame or Dask collection, (n, p) or (n,), in any units.
            A frame's text and categorical columns are factors. Or a formula, such as
            ``"ill ~ age + site"``, and then `y` is the frame.
        y: Shape (n,). Two labels, of which the later is the event; three or more, for a multinomial
            fit; proportions in [0, 1]; or, with `trials`, counts of successes. Or shape (n, K), for
            three or more classes: proportions or counts of each, as ``"a + b + c ~ x"`` gives.
        l2, l1: The penalties' strengths. `l2` is scikit-learn's `alpha`, or ``1 / C``.
        penalty_factor: Shape (p,). It multiplies each column's penalty, and is not rescaled.
        l1_groups: A label for each column, or "terms" for a group of each term. `l1` then
            multiplies sqrt(columns in the group) times the Euclidean norm of its coefficients, over
            all classes, so that a group is zero or not as a whole. Not with `bounds`.
        standardize: Penalise as if the columns had unit variance. Results stay in X's units.
        bounds: (lower, upper) for the coefficients: each None, a number, or one for each column.
        firth: Use Firth's bias-reducing penalty, which keeps estimates finite under separation.
            For two classes, and with no other penalty.
        weights: Shape (n,). Frequencies: a weight of 2 is a repeated row.
        trials: A number, or shape (n,). The trials behind each count in `y`.
        offset: Shape (n,) or (n, K), added to the linear predictors. Predictions then need one too.
        ordinal: Fit proportional odds, ``logit P(y <= k) = thresholds[k] - X @ coef``. Unless `y`
            is numbers, an enum or an ordered categorical, it needs `classes`.
        matched: Each row's set, or the name of that column, for a conditional logit: the exact
            likelihood of which rows are the events, given how many each set has. It has no
            intercept, leaves out sets in which `y` never varies, and takes one weight for a set.
        absorb: A label for each row, a list of such, or the names of columns of the frame. Each
            level has an unpenalised effect, which stands in for the intercept and is kept in
            `Model.absorbed`. Levels in which `y` never varies are left out. For two classes.
        classes: The labels in order: the first is the reference and, of two, the last is the event.
            By default, the order that a categorical `y` declares, or else sort order.
        intercept: Whether to fit one. It is never penalised.
        missing: "raise" refuses a missing value; "drop" leaves out the rows that have one.
        start: A first guess: a `Model`, whose levels may be others, or an array laid out like the
            `w` of `Objective`.
        tol: The objective ends within this relative distance of its minimum.
        max_iter: The most steps to take.
        n_threads: By default, all that OMP_NUM_THREADS, threadpoolctl, CPU affinity and a
            container's CPU quota allow.
        progress: Show a progress bar.

    >>> model = fit([1, 2, 3, 4, 5, 6], [28, 53, 93, 126, 172, 197], trials=250)
    >>> round(model.intercept, 4), model.coef.round(4)
    (-2.6437, array([0.674]))
    """
    l1, l2 = non_negative(l1, "l1"), non_negative(l2, "l2")
    settings = read_settings(tol, max_iter)
    factor = penalty_factor if l1 or l2 else 0
    is_plain = ordinal is False and matched is absorb is None
    if type(X) is str or missing != "raise" or not is_plain:
        rows = {"weights": weights, "trials": trials, "offset": offset}
        data, intercept, _, _ = read_call(
            X, y, rows, ordinal, matched, absorb, classes, intercept, missing, n_threads, factor
        )
    else:  # which that would come to, a fifteenth of a small fit later
        data = read_data(X, y, weights, trials, offset, n_threads, classes, intercept, factor)
    penalty = read_penalty(data, intercept, penalty_factor, standardize, bounds, l1, l2, l1_groups)
    if flag(firth, "firth") and (l2 or not penalty.smooth):
        raise ValueError("firth=True cannot be combined with l1, l2 or bounds")
    if isinstance(start, Model):
        start = data.layout.fitted(start._for_columns_of(data), penalty.intercept)
    elif ordinal and start is not None:
        raise TypeError("with ordinal=True, start must be a Model")
    w = None if start is None else read_start(start, data.layout, penalty.intercept)
    remedies = WITH_FIRTH if bounds is None else WITHOUT_FIRTH
    if not progress:  # even an idle context would add a fortieth to a small fit
        return model_of(data, fit_data(data, penalty, settings, w, firth, remedies))
    with convergence_bar() as settings.on_step:
        return model_of(data, fit_data(data, penalty, settings, w, firth, remedies))
