"""Judge many fits at once on rows that they did not see."""

import math
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from itertools import batched
from typing import Any

import numpy as np

from .._base.messages import quoted
from .._base.types import Array, Floats, Indices
from .._problem.data import LocalData
from .._problem.family import LOG_PROBABILITIES
from .._problem.matched import MatchedResponse
from .._problem.response import Response

# From linear predictors of shape (fits, rows, predictors), a score for each fit.
type Scorer = Callable[[Floats, Response], Floats]

BLOCK = 2**18  # entries of X that are copied at a time
BATCH = 2**20  # linear predictors or coefficients that are held at a time
LEAST_BLOCK_ROWS = 8
FEW_USED = 0.1  # of the columns: if the fits use fewer, only those are read
LEAST_TRIAL_ROWS = 200  # too many for a shuffle to leave the predictions right by chance
DOUBT = 1e-3  # keeps perfect probabilities off 0 and 1, where a logarithm fails


def judge(
    data: LocalData, rows: Indices, fold: int, fits: Iterable[Floats], scorer: Scorer
) -> Floats:
    """Each fit's score on `rows`. Fits are taken a batch at a time, so need never be held whole."""
    if not len(rows := rows[data.response.row_weights[rows] > 0]):
        raise ValueError(f"the held-out rows of fold {fold} all have zero weight")
    response, design, scores = data.response.take(rows), data.design, []
    step = max(LEAST_BLOCK_ROWS, BLOCK * design.n_rows // max(1, design.n_entries))
    size = data.family.n_predictors * max(len(rows), data.n_columns)
    for batch in batched(fits, 1 if data.layout.n_own else max(1, BATCH // size), strict=False):
        response.family, w = data.family.at(batch[0]), data.layout.without_own(np.vstack(batch))
        used, design = np.flatnonzero(data.layout.linear.slopes(w).any(axis=0)), data.design
        if len(used) < FEW_USED * data.n_columns:
            design, w = (
                design.take_columns(used, data.n_threads),
                data.layout.linear.narrow(w, used),
            )
        etas = np.empty((len(batch), len(rows), data.family.n_predictors))
        for first in range(0, len(rows), step):
            block = design.take_rows(rows[first : first + step]).times(w, None, data.n_threads)
            etas[:, first : first + step] = block.reshape(len(block), len(batch), -1).swapaxes(0, 1)
        if response.offset is not None:
            etas += response.offset.reshape(len(rows), -1)
        scores.append(scorer(etas, response))
    return np.concatenate(scores)


def log_loss(etas: Floats, response: Response) -> Floats:
    return np.asarray(response.losses(etas) / response.unit_weights.sum())


def error_rate(etas: Floats, response: Response) -> Floats:
    """A row of proportions is wrong by the share of it that is not of the chosen class.

    A matched set is wrong if its most probable row is not an event, or by the share of a tie.
    """
    if isinstance(response, MatchedResponse):
        firsts, z = response.starts[:-1], etas[..., 0]
        tops = z == np.maximum.reduceat(z, firsts, axis=1)[:, response.sets]
        wrong, chosen = (
            np.add.reduceat(tops * by, firsts, axis=1) for by in (1.0 - response.y, 1.0)
        )
        return np.asarray(np.average(wrong / chosen, axis=1, weights=response.unit_weights))
    family, weights = response.family, response.row_weights
    chosen = family.most_probable(family.shown(etas, axis=2))
    if response.y.ndim == 2:
        misses = 1 - response.y[np.arange(len(weights)), chosen]
    else:
        gaps: Floats = np.subtract(chosen, response.y, dtype=np.float64)
        misses = np.abs(gaps).clip(max=1)
    return np.asarray(np.einsum("fi,i", misses, weights) / weights.sum())


def auc(etas: Floats, response: Response) -> Floats:
    """The area under the ROC curve; for many classes, the mean of each one's against the rest."""
    etas, response = response.as_rows(etas)
    family, weights = response.family, response.row_weights
    sides = [(weights * share, weights * (1.0 - share)) for share in family.observed(response.y).T]
    judged = [k for k, (events, others) in enumerate(sides) if events.any() and others.any()]
    if not judged:
        raise ValueError('scoring="auc" needs two classes in every held-out fold: use fewer folds')
    if len(sides) > 1:  # then a linear predictor alone does not rank the rows
        etas = np.array([family.inverse_link(eta, LOG_PROBABILITIES) for eta in etas])
    return np.array([np.mean([_concordance(z[:, k], *sides[k]) for k in judged]) for z in etas])


def _concordance(z: Floats, events: Floats, others: Floats) -> float:
    """P(an event's z is above another row's) + P(they tie) / 2: Mann and Whitney's U, scaled."""
    ranks = np.unique(z, return_inverse=True)[1]
    events, others = (np.bincount(ranks, side) / side.sum() for side in (events, others))
    return float(np.sum(events * (np.cumsum(others) - others / 2)))


NAMED = {"log_loss": log_loss, "error": error_rate, "auc": auc}


def read_scoring(scoring: Any, keywords: list[str], response: Response) -> tuple[Scorer, bool]:
    """The scorer, and whether higher is better."""
    if isinstance(scoring, str):
        return NAMED[scoring], scoring == "auc"
    metric = _Metric(scoring, classes := response.classes)
    if "pos_label" in keywords and len(classes[response.family.events]) == 1:
        metric = _Metric(partial(scoring, pos_label=classes[1]), classes)
    elif not _is_sorted(classes):
        # scikit-learn's metrics take the probabilities to be those of the sorted labels, so need
        # the classes numbered. A function that knows them by name can make nothing of numbers.
        positions = np.arange(len(classes))
        if isinstance(scoring, partial) and "labels" in scoring.keywords:
            scoring = partial(scoring, labels=positions)
        numbered = _Metric(scoring, positions)
        with suppress(Exception):
            if direction := numbered.direction(response):
                return numbered, direction > 0
    return metric, metric.direction(response) > 0


def check_scoring(scoring: Any, weighted: bool) -> list[str]:
    """Refuse all but a name, or a function with a metric's arguments. Return its keywords."""
    if isinstance(scoring, str) and scoring in NAMED:
        return []
    if not callable(scoring):
        raise ValueError(f"scoring must be {quoted(NAMED)} or a function, but is {scoring!r}")
    weights = {"sample_weight": 1} if weighted else {}
    try:
        return list(signature(scoring).bind("y", "probabilities", **weights).signature.parameters)
    except TypeError as error:
        raise TypeError(
            "scoring must be a function of (y, probabilities), such as "
            f"sklearn.metrics.brier_score_loss, but that call fails: {error}. "
            "For a scikit-learn scorer, use LogisticRegressionCV"
        ) from None
    except ValueError:  # a compiled function need not have a signature
        return []


def _is_sorted(classes: Array) -> bool:
    with suppress(TypeError):  # labels need not have an order
        return bool((classes[:-1] < classes[1:]).all())
    return False


@dataclass(frozen=True)
class _Metric:
    """A function of the kind in `sklearn.metrics`, and what it is to call the classes."""

    function: Callable[..., float]
    labels: Array

    def __call__(self, etas: Floats, response: Response) -> Floats:
        etas, response = response.as_rows(etas)
        family = response.family
        each = (family.shown(family.inverse_link(eta)[:, family.events], axis=1) for eta in etas)
        if not np.isfinite(values := np.array(self._values(each, response))).all():
            raise ValueError("scoring must return a finite number, but returned NaN or infinity")
        return values

    def direction(self, response: Response) -> int:
        """The sign of its value for perfect predictions less that for them against a shuffled y.

        Constant predictions would be no test: they can have perfect recall, and no correlation.
        """
        response = response.as_rows(np.zeros((1, len(response.y), 1)))[1]
        rows = np.flatnonzero(response.row_weights)
        trial = response.take(np.resize(rows, max(len(rows), LEAST_TRIAL_ROWS)))
        truth = trial.family.shown(trial.family.observed(trial.y), axis=1)
        perfect = (1 - DOUBT) * truth + DOUBT * truth.mean(axis=0)
        shuffled = replace(trial, y=np.random.default_rng(0).permutation(trial.y))
        with warnings.catch_warnings(action="ignore"):  # they would be about rows of our making
            best, worst = (self._values([perfect], each)[0] for each in (trial, shuffled))
        return 0 if math.isclose(best, worst, abs_tol=1e-14) else (best > worst) - (best < worst)

    def _values(self, predictions: Iterable[Floats], response: Response) -> list[float]:
        y, weights = response.y, response.weights
        labels = y if y.ndim == 2 or (y % 1).any() else self.labels[y.astype(np.intp)]
        options = {} if weights is None else {"sample_weight": weights}
        return [float(self.function(labels, each, **options)) for each in predictions]
