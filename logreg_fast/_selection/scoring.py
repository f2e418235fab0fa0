"""Judge many fits at once on rows that they did not see."""

import math
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_softmax, softmax

from .._base.types import Floats, Indices
from .._calls.elementwise import elementwise
from .._problem.data import LocalData
from .._problem.response import Response

# From scores of shape (rows, fits, n_scores), a value for each fit.
Scorer: TypeAlias = Callable[[Floats, Response], Floats]

BLOCK = 2**18  # entries of X that are copied at a time
BATCH = 2**20  # scores or coefficients that are held at a time
LEAST_TRIAL_ROWS = 200  # too many for a shuffle to leave the predictions right by chance
DOUBT = 1e-3  # keeps perfect probabilities off 0 and 1, where a logarithm fails


class HeldOut:
    """Some rows of `data`, less any that have no weight."""

    def __init__(self, data: LocalData, rows: Indices, number: int) -> None:
        weights = data.response.weights
        self.data, self.rows = data, rows if weights is None else rows[weights[rows] > 0]
        if not len(self.rows):
            raise ValueError(f"the held-out rows of fold {number} all have zero weight")
        self.response = data.response.take(self.rows)
        self.batch_size = max(1, BATCH // (data.n_scores * max(len(self.rows), data.n_columns)))

    def judge(self, w: Floats, scorer: Scorer) -> Floats:
        """The score of each of a stack of fits."""
        batches = np.split(w, range(self.batch_size, len(w), self.batch_size))
        return np.concatenate([scorer(self._scores(batch), self.response) for batch in batches])

    def _scores(self, w: Floats) -> Floats:
        data, count = self.data, len(self.rows)
        scores = np.empty((count, len(w) * data.n_scores))
        step = max(8, BLOCK * data.n_rows // max(1, data.X.size))
        for first in range(0, count, step):
            block = data.take_rows(self.rows[first : first + step])
            scores[first : first + step] = block.scores(w.reshape(-1, w.shape[2])).reshape(
                block.n_rows, -1
            )
        stacked = scores.reshape(count, len(w), -1)
        if self.response.offset is not None:
            stacked += self.response.offset.reshape(count, 1, -1)
        return stacked


def log_loss(scores: Floats, response: Response) -> Floats:
    if response.n_scores == 1:
        z = scores[:, :, 0]
        log1pexp = elementwise(z, None, logarithmic=True, n_threads=1)  # the folds have the threads
        return _mean(log1pexp - response.y[:, None] * z, response)
    shifted = scores - scores.max(axis=2, keepdims=True)
    own = shifted[np.arange(len(shifted)), :, response.y]
    return _mean(np.log(np.exp(shifted, out=shifted).sum(axis=2)) - own, response)


def error_rate(scores: Floats, response: Response) -> Floats:
    y = response.y[:, None]
    if response.n_scores == 1:
        return _mean(np.where(scores[:, :, 0] > 0, 1 - y, y), response)
    return _mean(scores.argmax(axis=2) != y, response)


def auc(scores: Floats, response: Response) -> Floats:
    """The area under the ROC curve; for many classes, the mean of each one's against the rest."""
    y, weights = response.y, 1.0 if response.weights is None else response.weights
    if response.n_scores > 1:
        scores = log_softmax(scores, axis=2)
    areas = []
    for k in range(response.n_scores):
        share = y if response.n_scores == 1 else y == k
        events, others = weights * share, weights * (1.0 - share)
        if events.any() and others.any():
            areas.append([_concordance(z, events, others) for z in scores[:, :, k].T])
    if not areas:
        raise ValueError('scoring="auc" needs two classes in every held-out fold: use fewer folds')
    return np.asarray(np.mean(areas, axis=0))


def _concordance(z: Floats, events: Floats, others: Floats) -> float:
    """P(an event's z is above another row's) + P(they tie) / 2: Mann and Whitney's U, scaled."""
    ranks = np.unique(z, return_inverse=True)[1]
    events, others = (np.bincount(ranks, side) / side.sum() for side in (events, others))
    return float(np.sum(events * (np.cumsum(others) - others / 2)))


def _mean(by_row: Any, response: Response) -> Floats:
    weights = np.ones(len(by_row)) if response.weights is None else response.weights
    return np.asarray(np.einsum("i,ij", weights, by_row) / weights.sum())


NAMED = {"log_loss": log_loss, "error": error_rate, "auc": auc}


def check_scoring(scoring: Any, weighted: bool) -> None:
    """Refuse, before the data are read, a function that takes other arguments."""
    if isinstance(scoring, str) and scoring in NAMED:
        return
    if not callable(scoring):
        raise ValueError(
            f'scoring must be "log_loss", "error", "auc" or a function, but is {scoring!r}'
        )
    try:
        signature(scoring).bind("y", "probabilities", **({"sample_weight": 1} if weighted else {}))
    except TypeError as error:
        raise TypeError(
            "scoring must be a function of (y, probabilities), such as "
            f"sklearn.metrics.brier_score_loss, but that call fails: {error}. "
            "For a scikit-learn scorer, use LogisticRegressionCV"
        ) from None
    except ValueError:  # a compiled function need not have a signature
        return


def read_scoring(scoring: Any, response: Response) -> tuple[Scorer, bool]:
    """The scorer, and whether higher is better."""
    if not callable(scoring):
        return NAMED[scoring], scoring == "auc"
    classes = response.classes
    metric = _Metric(scoring, classes)
    if len(classes) == 2 and _takes(scoring, "pos_label"):
        metric = _Metric(partial(scoring, pos_label=classes[1]), classes)
    elif not _is_sorted(classes):
        # scikit-learn's metrics take the probabilities to be those of the sorted labels, so need
        # the classes numbered. A function that knows them by name can make nothing of numbers.
        numbered = replace(metric, labels=np.arange(len(classes)))
        with suppress(Exception):
            if direction := numbered.direction(response):
                return numbered, direction > 0
    return metric, metric.direction(response) > 0


def _takes(function: Callable[..., float], keyword: str) -> bool:
    with suppress(ValueError):
        return keyword in signature(function).parameters
    return False


def _is_sorted(classes: NDArray[Any]) -> bool:
    with suppress(TypeError):  # labels need not have an order
        return bool((classes[:-1] < classes[1:]).all())
    return False


@dataclass(frozen=True)
class _Metric:
    """A function of the kind in `sklearn.metrics`, and what it is to call the classes."""

    function: Callable[..., float]
    labels: NDArray[Any]

    def __call__(self, scores: Floats, response: Response) -> Floats:
        each = (
            expit(z[:, 0]) if z.shape[1] == 1 else softmax(z, axis=1) for z in scores.swapaxes(0, 1)
        )
        values = np.array(self._values(each, response))
        if not np.isfinite(values).all():
            raise ValueError("scoring must return a finite number, but returned NaN or infinity")
        return values

    def direction(self, response: Response) -> int:
        """The sign of its value for perfect predictions less that for them against a shuffled y.

        Constant predictions would be no test: they can have perfect recall, and no correlation.
        """
        weights = response.weights
        rows = np.arange(len(response.y)) if weights is None else np.flatnonzero(weights)
        trial = response.take(np.resize(rows, max(len(rows), LEAST_TRIAL_ROWS)))
        truth = trial.y if trial.n_scores == 1 else trial.y[:, None] == np.arange(trial.n_scores)
        perfect = (1 - DOUBT) * truth + DOUBT * truth.mean(axis=0)
        shuffled = replace(trial, y=np.random.default_rng(0).permutation(trial.y))
        with warnings.catch_warnings(action="ignore"):  # they would be about rows of our making
            best, worst = (self._values([perfect], each)[0] for each in (trial, shuffled))
        return 0 if math.isclose(best, worst, abs_tol=1e-14) else (best > worst) - (best < worst)

    def _values(self, predictions: Iterable[Floats], response: Response) -> list[float]:
        y, weights = response.y, response.weights
        labels = y if (y % 1).any() else self.labels[y.astype(np.intp)]
        options = {} if weights is None else {"sample_weight": weights}
        return [float(self.function(labels, each, **options)) for each in predictions]
