"""Choose a penalty's strength by how well its fits predict rows that they did not see."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.messages import quoted
from .._base.progress import progress_bar
from .._base.public import public
from .._base.types import Floats, Mask
from .._estimating.pipeline import fit_grid
from .._inputs.data import read_data
from .._inputs.folds import Fold, read_folds
from .._inputs.grid import read_grid
from .._inputs.options import read_settings
from .._inputs.penalty import read_penalty
from .._problem.data import LocalData, require_local
from .._problem.penalty import Penalty
from .._problem.response import Response
from .._results.cross_validation import CrossValidation
from .._selection.extension import Extension
from .._selection.scoring import HeldOut, Scorer, check_scoring, read_scoring
from .._solving.continuation import Grid
from .._solving.jobs import Job, run_jobs
from .._solving.newton import DEFAULT_MAX_ITER, DEFAULT_TOL, Settings
from .path import REMEDIES, fit_path, warn_of_failures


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
    standardize: bool = False,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    classes: Any = None,
    intercept: bool = True,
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

    Parameters
    ----------
    folds : int, scikit-learn splitter or iterable of (train, test)
        A number gives that many stratified folds, shuffled in the same way every time. `train`
        and `test` are row numbers or masks.
    scoring : "log_loss", "error", "auc" or function
        The weighted mean of the loss or of the mistakes, the area under the ROC curve, or else
        ``scoring(y, probabilities)``, as in `sklearn.metrics`. Whether higher is better is found
        by trying it on perfect and useless predictions. For two classes the probabilities are the
        event's alone. With `trials`, its `y` holds proportions. With `weights` or `trials` it also
        gets their product as ``sample_weight``. Several threads may call it at once.
    """
    settings = read_settings(tol, max_iter)
    check_scoring(scoring, weighted=weights is not None or trials is not None)
    data = read_data(X, y, weights, trials, offset, n_threads, classes)
    data = require_local(data, "cross_validate")
    splits = read_folds(folds, data, y, X)
    for number, fold in enumerate(splits):
        _refuse_missing_classes(fold.training(data.response), number)

    def unit_for(rows: LocalData) -> Penalty:
        return read_penalty(rows, intercept, penalty_factor, standardize, bounds)

    unit = unit_for(data)
    grid = read_grid(data, unit, l1_ratio, strengths, n_strengths, min_ratio)
    name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
    scorer, higher_is_better = read_scoring(scoring, data.response)
    study = _Study(data, splits, unit, unit_for, scorer, name, higher_is_better, progress)
    if strengths is not None or min_ratio is not None or len(grid.strengths) == 1:
        return study.run(grid, settings)
    extension = Extension(data, unit, grid)
    result = study.run(extension.first(), settings)
    while further := extension.after(result._losses, result.path.log_likelihood):
        result = study.run(further, settings, result)
    return result


def _refuse_missing_classes(training: Response, number: int) -> None:
    missing = training.classes[training.class_weights == 0].tolist()
    if missing:
        raise ValueError(
            f"fold {number} has no training rows of class {quoted(missing)}. "
            "Use stratified folds, and merge or drop any class that has only one row"
        )


class _Outcome(NamedTuple):
    scores: Floats
    converged: Mask
    held_out_weight: float


@dataclass(frozen=True)
class _Study:
    """All of a cross-validation but its strengths."""

    data: LocalData
    folds: list[Fold]
    unit: Penalty
    unit_for: Callable[[LocalData], Penalty]
    scorer: Scorer
    name: str
    higher_is_better: bool
    progress: bool

    def run(
        self, grid: Grid, settings: Settings, earlier: CrossValidation | None = None
    ) -> CrossValidation:
        """Fit and score every strength, and add them to the `earlier` ones."""
        count = (len(self.folds) + 1) * len(grid.strengths)
        remedies = None if earlier else REMEDIES  # its warnings are not repeated
        with progress_bar(count, "folds", self.progress) as tick:
            jobs: list[Job[Any]] = [
                lambda rows, limits: fit_path(rows, self.unit, grid, limits, tick, remedies),
                *(partial(self._try_fold, number, grid, tick) for number in range(len(self.folds))),
            ]
            path, *outcomes = run_jobs(jobs, self.data, settings)
        scores, converged, weights = map(np.array, zip(*outcomes, strict=True))
        warn_of_failures(converged, "folds")
        if earlier:
            path, scores = earlier.path._followed_by(path), np.hstack([earlier.scores, scores])
        mean = np.average(scores, axis=0, weights=weights)
        variance = np.average((scores - mean) ** 2, axis=0, weights=weights)
        std_error = np.sqrt(variance / max(1, len(scores) - 1))
        return CrossValidation(path, scores, mean, std_error, self.name, self.higher_is_better)

    def _try_fold(
        self, number: int, grid: Grid, tick: Callable[[], object], data: LocalData, limits: Settings
    ) -> _Outcome:
        """Walk the fold's path, scoring it a batch at a time so that it is never held whole."""
        fold = self.folds[number]
        held_out = HeldOut(data, fold.test, number)
        training = data.with_response(fold.training(data.response))
        share = training.response.row_weights.sum() / data.response.row_weights.sum()
        grid = Grid(grid.strengths * share, grid.l1_ratio)
        scores, converged = np.empty(len(grid.strengths)), np.empty(len(grid.strengths), bool)
        steps = fit_grid(training, self.unit_for(training), grid, limits)
        while True:
            batch = {}
            for i, result in islice(steps, held_out.batch_size):
                batch[i], converged[i] = result.solution.w, result.solution.converged
                tick()
            if not batch:
                return _Outcome(scores, converged, held_out.response.row_weights.sum())
            scores[list(batch)] = held_out.judge(np.stack(list(batch.values())), self.scorer)
