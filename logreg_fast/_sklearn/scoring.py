"""Score a fold's fits on its held-out rows. Higher is better."""

from collections.abc import Iterable
from copy import copy
from inspect import signature
from typing import Any

import numpy as np

from .._base.types import Array, Floats
from .._inputs.folds import Fold
from .._problem.data import LocalData
from .._selection.scoring import HeldOut, error_rate, log_loss
from .base import Classifier
from .weights import with_sample_weight

SCORED_AT_ONCE = ("neg_log_loss", "accuracy", None)


def score_at_once(
    scoring: str | None, fits: Iterable[Floats], rows: LocalData, fold: Fold, sample_weight: Any
) -> Floats:
    """Score all of a fold's fits in one pass, by one of `SCORED_AT_ONCE`."""
    weighted = rows.with_response(with_sample_weight(rows.response, sample_weight))
    held_out = HeldOut(weighted, fold.test, fold.number)
    if scoring == "neg_log_loss":
        return -held_out.judge(fits, log_loss)
    return 1 - held_out.judge(fits, error_rate)


def score_in_turn(
    scorer: Any, models: Iterable[Classifier], rows: LocalData, fold: Fold, params: dict[str, Any]
) -> Floats:
    """Call a scikit-learn scorer on each model."""
    test = rows.take_rows(fold.test)
    X, y = test.design.matrix, test.classes[test.response.y.astype(np.intp)]
    params = {
        key: np.asarray(value)[fold.test] if np.shape(value)[:1] == (rows.n_rows,) else value
        for key, value in params.items()
    }
    scorer = _told_of(scorer, rows.classes)
    return np.array([scorer(model, X, y, **params) for model in models])


def _told_of(scorer: Any, classes: Array) -> Any:
    """Name the event and every class to a metric with `labels`: held-out rows may lack a class.

    A scorer has no public way to show its metric, or to take another keyword.
    """
    accepted = signature(scorer._score_func).parameters if hasattr(scorer, "_score_func") else ()
    if "labels" not in accepted:
        return scorer
    event = {"pos_label": classes[1]} if len(classes) == 2 and "pos_label" in accepted else {}
    told = copy(scorer)
    told._kwargs = {"labels": classes} | event | scorer._kwargs
    return told
