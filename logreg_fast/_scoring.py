"""Judge many fits at once on rows that they did not see."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit, softmax

from ._checks import Floats, Indices
from ._data import LocalData
from ._elementwise import elementwise
from ._response import Response

# From scores of shape (rows, fits, n_scores), a loss for each fit.
Scorer: TypeAlias = Callable[[Floats, Response], Floats]

BLOCK = 2**18  # entries of X that are copied at a time
BATCH = 2**20  # scores or coefficients that are held at a time


class HeldOut:
    """Some rows of `data`, less any that have no weight."""

    def __init__(self, data: LocalData, rows: Indices, number: int) -> None:
        weights = data.response.weights
        self.data, self.rows = data, rows if weights is None else rows[weights[rows] > 0]
        if not len(self.rows):
            raise ValueError(f"the held-out rows of fold {number} all have zero weight")
        self.response = data.response.take(self.rows)
        self.batch_size = max(1, BATCH // (data.n_scores * max(len(self.rows), data.n_columns)))

    def losses(self, w: Floats, scorer: Scorer) -> Floats:
        """The loss of each of a stack of fits."""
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


def read_scoring(scoring: Any, weighted: bool) -> Scorer:
    if callable(scoring):
        _check_metric(scoring, weighted)
        return partial(_by_metric, scoring)
    if scoring not in ("log_loss", "error"):
        raise ValueError(f'scoring must be "log_loss", "error" or a function, but is {scoring!r}')
    return log_loss if scoring == "log_loss" else error_rate


def _check_metric(metric: Callable[..., float], weighted: bool) -> None:
    """Find out now, and not after the fits, that it takes other arguments."""
    try:
        signature(metric).bind("y", "probabilities", **({"sample_weight": 1} if weighted else {}))
    except TypeError as error:
        raise TypeError(
            "scoring must be a function of (y, probabilities) for which lower is better, such as "
            f"sklearn.metrics.brier_score_loss, but that call fails: {error}. "
            "For a scikit-learn scorer, use LogisticRegressionCV"
        ) from None
    except ValueError:  # a compiled function need not have a signature
        return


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


def _mean(by_row: Any, response: Response) -> Floats:
    weights = np.ones(len(by_row)) if response.weights is None else response.weights
    return np.asarray(np.einsum("i,ij", weights, by_row) / weights.sum())


def _by_metric(metric: Callable[..., float], scores: Floats, response: Response) -> Floats:
    """Call a function of the kind in `sklearn.metrics`."""
    y, weights = response.y, response.weights
    labels = y if (y % 1).any() else response.classes[y.astype(np.intp)]
    options = {} if weights is None else {"sample_weight": weights}
    each = (
        expit(z[:, 0]) if z.shape[1] == 1 else softmax(z, axis=1) for z in scores.swapaxes(0, 1)
    )
    losses = np.array([float(metric(labels, probabilities, **options)) for probabilities in each])
    if not np.isfinite(losses).all():
        raise ValueError("scoring must return a finite number, but returned NaN or infinity")
    return losses
