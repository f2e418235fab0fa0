"""Choose a penalty's strength by how well its fits predict rows that they did not see."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.progress import progress_bar
from .._base.public import public
from .._base.types import Floats
from .._estimating.pipeline import fit_grid
from .._inputs.call import read_call
from .._inputs.folds import Fold, read_folds, refuse_missing_classes
from .._inputs.options import read_settings
from .._inputs.penalty import read_grid, read_penalty
from .._problem.data import LocalData, require_local
from .._problem.matched import MatchedData
from .._problem.penalty import Penalty
from .._problem.response import Response
from .._results.stacks import CrossValidation
from .._selection.grid import Extension
from .._selection.scoring import check_scoring, judge, read_scoring
from .._solving.continuation import Grid
from .._solving.jobs import Job, run_jobs
from .._solving.newton import DEFAULT_MAX_ITER, DEFAULT_TOL, Settings
from .path import REMEDIES, Tick, fit_path, warn_of_failures
lazy from .._inputs.absorbed import screened
lazy from .._inputs.set_folds import read_set_folds
lazy from .._selection.absorbed import scored_rows
lazy from .._solving.joint import Joint


@public
def cross_validate(
    X: Any,
    y: Any,
    *,
    folds: Any = 5,
    scoring: str | Callable[..., float] = "log_loss",
    l1_ratio: float = 1.0,
    strengths: ArrayLike | None = None,
    n_strengths: int = 100,
    min_ratio: float | None = None,
    penalty_factor: ArrayLike | None = None,
    l1_groups: ArrayLike | str | None = None,
    standardize: bool = False,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    ordinal: bool = False,
    matched: Any = None,
    absorb: Any = None,
    classes: Any = None,
    intercept: bool = True,
    missing: str = "raise",
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
    n_threads: int | None = None,
    progress: bool = False,
) -> CrossValidation:
    """Fit a `path`, and score each of its strengths on held-out rows.

    A fold's strengths are scaled by its share of the weight, so the penalty for each unit of weight
    is that of the final fit. It standardizes by its own rows. Other arguments are as for `path`.

    Without `strengths` or `min_ratio`, the grid is that of `path`, continued at the same spacing
    until the column of smallest scale can enter, and then while the score improves, for at most
    four more powers of ten.

    With `matched`, folds keep sets whole, "log_loss" is the mean for a set, and "error" counts the
    sets whose most probable row is not an event.

    With `absorb`, a held-out row is omitted, and counted, if its fold's training rows lack its
    level or have only one outcome there.

    Args:
        folds: A number of stratified folds, shuffled in the same way every time; a scikit-learn
            splitter; or (train, test) pairs of row numbers or masks.
        scoring: "log_loss" or "error", the weighted mean of the loss or of the mistakes; "auc"; or
            a function of (y, probabilities), as in `sklearn.metrics`, that points either way. For
            two classes the probabilities are the event's. With `trials`, its `y` has proportions.
            Any `weights` times `trials` go to its `sample_weight`. Threads may call it at once.
    """
    settings = read_settings(tol, max_iter)
    keywords = check_scoring(scoring, weighted=weights is not None or trials is not None)
    rows = {"weights": weights, "trials": trials, "offset": offset}
    call = read_call(
        X, y, rows, ordinal, matched, absorb, classes, intercept, missing, n_threads, penalty_factor
    )
    data, whole = (require_local(each, "cross_validate") for each in (call.data, call.whole))
    intercept, response, n_omitted = call.intercept, whole.response, 0
    scorer, higher_is_better = read_scoring(scoring, keywords, response)
    name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
    if call.given:
        X, y = call.given.X, call.given.y
    if isinstance(whole, MatchedData):
        splits = read_set_folds(folds, whole, y, X, call.kept)
    else:
        splits = read_folds(folds, whole, y, X, call.kept)
    refuse_missing_classes(splits, response)
    if data.absorbed:
        splits, n_omitted = _without_unscored(splits, data, response)
    sizes = [response.take(fold.test).unit_weights.sum() for fold in splits]

    def unit_for(rows: LocalData) -> Penalty:
        return read_penalty(
            rows, intercept, penalty_factor, standardize, bounds, l1_groups=l1_groups
        )

    unit = unit_for(data)
    grid = read_grid(data, unit, l1_ratio, strengths, n_strengths, min_ratio)
    is_fixed = strengths is not None or min_ratio is not None or len(grid.strengths) == 1
    extension = None if is_fixed else Extension(data, unit, grid)

    def try_fold(fold: Fold, grid: Grid, tick: Tick, rows: LocalData, limits: Settings) -> Any:
        """The fold's score at each strength, and whether each fit converged."""
        training, converged = rows.with_response(fold.training(response)), {}
        share = training.response.row_weights.sum() / response.row_weights.sum()
        if rows.absorbed:
            training = screened(training, rows.absorbed)
            rows = Joint(rows).data
        own_grid = Grid(grid.strengths * share, grid.l1_ratio)

        def fits() -> Iterator[Floats]:
            for i, result in fit_grid(training, unit_for(training), own_grid, limits):
                converged[i] = result.solution.converged
                tick()
                yield (result.effects or result.solution).w

        scores = judge(rows, fold.test, fold.number, fits(), scorer)
        return scores[np.argsort(list(converged))], list(converged.values())

    def run(grid: Grid, earlier: CrossValidation | None) -> CrossValidation:
        """Fit and score every strength, and add them to the `earlier` ones."""
        remedies = None if earlier else REMEDIES  # its warnings are not repeated
        with progress_bar((len(splits) + 1) * len(grid.strengths), "folds", progress) as tick:
            jobs: list[Job[Any]] = [
                lambda rows, limits: fit_path(rows, unit, grid, limits, tick, remedies),
                *(partial(try_fold, fold, grid, tick) for fold in splits),
            ]
            path, *outcomes = run_jobs(jobs, data, settings)
        scores, converged = map(np.array, zip(*outcomes, strict=True))
        warn_of_failures(converged, "folds")
        if earlier:
            path, scores = earlier.path._followed_by(path), np.hstack([earlier.scores, scores])
        mean = np.average(scores, axis=0, weights=sizes)  # this and its error are as in glmnet
        variance = np.average((scores - mean) ** 2, axis=0, weights=sizes) / max(1, len(splits) - 1)
        error = np.sqrt(variance)
        return CrossValidation(path, scores, mean, error, name, higher_is_better, n_omitted)

    result = run(extension.first() if extension else grid, None)
    while further := extension and extension.after(result._losses, result.path.log_likelihood):
        result = run(further, result)
    return result


def _without_unscored(
    folds: list[Fold], data: LocalData, whole: Response
) -> tuple[list[Fold], int]:
    """Less the held-out rows that have no finite absorbed effect; and the number of those."""
    assert data.absorbed is not None
    kept, n_omitted = [], 0
    for fold in folds:
        weights = fold.training(whole).row_weights
        training = data.absorbed.screen(whole.y, weights)[0]
        scored = scored_rows(training, whole, fold.test, fold.number)
        n_omitted += int(np.count_nonzero(whole.row_weights[fold.test])) - len(scored)
        train = np.flatnonzero(weights) if fold.train is None else fold.train
        kept.append(Fold(fold.number, train, scored))
    return kept, n_omitted
